"""Settings that keep a real buildah's files, and its work, inside one folder."""


def builder_environment(folder):
    folder.mkdir(exist_ok=True)
    places = f'runroot = "{folder}/run"\ngraphroot = "{folder}/root"'
    (storage := folder / "storage.conf").write_text(f'[storage]\ndriver = "overlay"\n{places}\n')
    insecure = '[[registry]]\nlocation = "10.99.0.1:5000"\ninsecure = true\n'
    (registries := folder / "registries.conf").write_text(insecure)
    return {
        "ROOST_BUILDER": "buildah",
        "BUILDAH_ISOLATION": "chroot",
        "CONTAINERS_STORAGE_CONF": str(storage),
        "CONTAINERS_REGISTRIES_CONF": str(registries),
    }
