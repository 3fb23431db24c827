"""Small images built on the spot, and a real registry to push them to.

with Registry(tmp_path / "registry") as registry:
    name = registry.push("web:1", busybox_image({"www/index.html": "hi"}, Cmd=["httpd", "-f"]))

Keyword arguments in capitals are members of the image's `config`, as Docker spells them.
"""

import base64
import functools
import gzip
import hashlib
import io
import json
import os
import re
import shutil
import socket
import subprocess
import tarfile
import time
import urllib.request
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import bcrypt

ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]
PLATFORM = f"linux/{ARCHITECTURE}"
PATH = "PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"
PROGRAMS = ("skopeo", "umoci", "docker-registry", "busybox")
"""For `pytest.mark.needs_root(*PROGRAMS)`."""

MEDIA_TYPES = {
    "docker": {
        "index": "application/vnd.docker.distribution.manifest.list.v2+json",
        "manifest": "application/vnd.docker.distribution.manifest.v2+json",
        "config": "application/vnd.docker.container.image.v1+json",
        "layer": "application/vnd.docker.image.rootfs.diff.tar.gzip",
    },
    "oci": {
        "index": "application/vnd.oci.image.index.v1+json",
        "manifest": "application/vnd.oci.image.manifest.v1+json",
        "config": "application/vnd.oci.image.config.v1+json",
        "layer": "application/vnd.oci.image.layer.v1.tar+gzip",
    },
}


def digest_of(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


@dataclass
class Entry:
    """A member of a layer, where text or bytes alone do not say enough."""

    content: bytes | str = b""
    mode: int = 0o644
    owner: int = 0
    type: bytes = tarfile.REGTYPE
    target: str = ""


def program(content):
    return Entry(content, mode=0o755)


def folder(mode=0o755, owner=0):
    return Entry(mode=mode, owner=owner, type=tarfile.DIRTYPE)


def symlink(target):
    return Entry(mode=0o777, type=tarfile.SYMTYPE, target=str(target))


def hardlink(target):
    return Entry(type=tarfile.LNKTYPE, target=str(target))


def layer(entries):
    """A tar of `{path: text, bytes or Entry}`, or of such pairs, in their order."""
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as tar:
        for path, entry in entries.items() if isinstance(entries, dict) else entries:
            entry = entry if isinstance(entry, Entry) else Entry(entry)
            content = entry.content.encode() if isinstance(entry.content, str) else entry.content
            member = tarfile.TarInfo(str(path))
            member.size, member.mode, member.type = len(content), entry.mode, entry.type
            member.uid, member.gid, member.linkname = entry.owner, entry.owner, entry.target
            tar.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def files_layer(files):
    """As `layer`, with an entry for each folder on the way."""
    files = {str(path).lstrip("/"): entry for path, entry in files.items()}
    parents = {str(parent) for path in files for parent in PurePosixPath(path).parents[:-1]}
    return layer({parent: folder() for parent in sorted(parents)} | files)


@functools.cache
def busybox_layer():
    """Its applets in /bin, a /tmp, and the users root, app (1000) and nobody."""
    busybox = shutil.which("busybox")
    applets = subprocess.check_output([busybox, "--list"], text=True).split()
    return files_layer(
        {f"bin/{applet}": symlink("busybox") for applet in applets}
        | {
            "bin/busybox": program(Path(busybox).read_bytes()),
            "tmp": folder(0o1777),
            "root": folder(0o700),
            "home/app": folder(owner=1000),
            "etc/passwd": "root:x:0:0::/root:/bin/sh\napp:x:1000:1000::/home/app:/bin/sh\n"
            "nobody:x:65534:65534::/:/bin/false\n",
            "etc/group": "root:x:0:\nstaff:x:50:app\napp:x:1000:\nnogroup:x:65534:\n",
        }
    )


def libraries_of(*paths):
    listed = subprocess.run(["ldd", *paths], capture_output=True, text=True).stdout
    return [Path(each) for each in re.findall(r"(/\S+) \(0x", listed)]


@functools.cache
def programs_layer(*programs):
    """This machine's programs, in /usr/local/bin, with the libraries that they load."""
    files = {}
    for name in programs:
        path = Path(shutil.which(name) or name)
        files[f"usr/local/bin/{path.name}"] = program(path.read_bytes())
        files |= {each: program(each.read_bytes()) for each in libraries_of(path)}
    return files_layer(files)


@dataclass
class BuiltImage:
    layers: list[bytes]
    config: dict = field(default_factory=dict)
    platform: str = PLATFORM

    @property
    def platform_fields(self):
        return dict(zip(("os", "architecture", "variant"), self.platform.split("/"), strict=False))

    @property
    def configuration(self):
        rootfs = {"type": "layers", "diff_ids": [digest_of(each) for each in self.layers]}
        history = [{"created": "2020-01-01T00:00:00Z"}] * len(self.layers)  # Builders need it.
        parts = {"config": self.config, "rootfs": rootfs, "history": history}
        return json.dumps(self.platform_fields | parts).encode()

    @property
    def id(self):
        return digest_of(self.configuration)


def busybox_image(files=None, *, programs=(), platform=PLATFORM, **config):
    """Busybox, then `programs` with their libraries, then `files`: a layer for each."""
    layers = [busybox_layer()]
    if programs:
        layers.append(programs_layer(*programs))
    if files:
        layers.append(files_layer(files))
    return BuiltImage(layers, {"Env": [PATH], "Cmd": ["sh"]} | config, platform)


def save(path, images):
    """Writes `{"name:tag": image}` as `docker save` does, and returns the path."""
    files, listed = {}, []
    for name, image in images.items():
        layers = {f"{digest_of(each)[7:]}/layer.tar": each for each in image.layers}
        config = f"{image.id[7:]}.json"
        files |= layers | {config: image.configuration}
        listed.append({"Config": config, "RepoTags": [name], "Layers": list(layers)})
    Path(path).write_bytes(layer(files | {"manifest.json": json.dumps(listed)}))
    return path


@functools.cache
def compressed(content):
    return gzip.compress(content, compresslevel=1, mtime=0)


class Registry:
    """A docker-registry that speaks plain HTTP. `login` is a user and a password.

    A node reaches one that is not on loopback only if it is named as insecure.
    """

    def __init__(self, folder, *, host="127.0.0.1", port=0, login=None):
        self.folder, self.login = Path(folder), login
        with socket.create_server((host, port)) as probe:
            self._socket_address = probe.getsockname()
        self.address = f"{host}:{self._socket_address[1]}"
        self.folder.mkdir(parents=True, exist_ok=True)
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._pushed = set()
        self._write_settings()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def start(self):
        """Starts it again after `close`, with all that it held."""
        with (self.folder / "log").open("ab") as log:
            command = ["docker-registry", "serve", self.folder / "settings.yml"]
            self.process = subprocess.Popen(command, stdout=log, stderr=log)
        deadline = time.monotonic() + 30
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(self._socket_address) == 0:
                    return
            time.sleep(0.02)
        self.close()
        raise RuntimeError(f"the registry did not start: {(self.folder / 'log').read_text()}")

    def close(self):
        self.process.kill()
        self.process.wait()

    def push(self, name, *images, format="docker"):
        """Pushes `repository[:tag]`, and returns the name to pull. Several images make an index."""
        self.push_for_digest(name, *images, format=format)
        return f"{self.address}/{name}"

    def push_for_digest(self, name, *images, format="docker"):
        repository, _, tag = name.partition(":")
        types = MEDIA_TYPES[format]
        manifests = [self._manifest(repository, image, types) for image in images]
        if len(images) == 1:
            return self.put_manifest(repository, manifests[0], tag or "latest")["digest"]
        listed = [
            self.put_manifest(repository, manifest) | {"platform": image.platform_fields}
            for manifest, image in zip(manifests, images, strict=True)
        ]
        index = {"schemaVersion": 2, "mediaType": types["index"], "manifests": listed}
        return self.put_manifest(repository, index, tag or "latest")["digest"]

    def put_blob(self, repository, content, media_type):
        digest = digest_of(content)
        if (repository, digest) not in self._pushed:
            upload = self._send("POST", f"http://{self.address}/v2/{repository}/blobs/uploads/")
            self._send("PUT", f"{upload['Location']}&digest={digest}", content)
            self._pushed.add((repository, digest))
        return {"mediaType": media_type, "digest": digest, "size": len(content)}

    def put_manifest(self, repository, manifest, tag=None):
        content = json.dumps(manifest).encode()
        url = f"http://{self.address}/v2/{repository}/manifests/{tag or digest_of(content)}"
        media_type = manifest["mediaType"]
        self._send("PUT", url, content, media_type)
        return {"mediaType": media_type, "digest": digest_of(content), "size": len(content)}

    def downloads(self):
        """The path of every GET that it has answered."""
        return re.findall(r'"GET (\S+) HTTP', (self.folder / "log").read_text())

    def _manifest(self, repository, image, types):
        return {
            "schemaVersion": 2,
            "mediaType": types["manifest"],
            "config": self.put_blob(repository, image.configuration, types["config"]),
            "layers": [
                self.put_blob(repository, compressed(each), types["layer"]) for each in image.layers
            ],
        }

    def _send(self, method, url, content=b"", media_type="application/octet-stream"):
        headers = {"Content-Type": media_type}
        if self.login:
            headers["Authorization"] = (
                f"Basic {base64.b64encode(':'.join(self.login).encode()).decode()}"
            )
        request = urllib.request.Request(url, content, headers, method=method)
        with self._opener.open(request, timeout=60) as response:
            return response.headers

    def _write_settings(self):
        settings = {
            "version": "0.1",
            "log": {"level": "error"},
            "storage": {"filesystem": {"rootdirectory": str(self.folder / "data")}},
            "http": {"addr": self.address, "secret": "for tests"},
        }
        if self.login:
            user, password = self.login
            hashed = bcrypt.hashpw(password.encode(), bcrypt.gensalt(4)).decode()
            (self.folder / "users").write_text(f"{user}:{hashed}\n")
            settings["auth"] = {"htpasswd": {"realm": "tests", "path": str(self.folder / "users")}}
        (self.folder / "settings.yml").write_text(json.dumps(settings))
