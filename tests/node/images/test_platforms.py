import pytest

from roost.node.images import ImageError
from roost.node.images.manifests import acceptable_platforms, choose_platform, platform_of


def choice(machine, asked, offered):
    builds = [platform_of(*each.split("/")) for each in offered.split()]
    return str(choose_platform(builds, acceptable_platforms(asked, machine)))


@pytest.mark.parametrize(
    ("machine", "asked", "offered", "chosen"),
    [
        ("x86_64", "", "windows/amd64 linux/386 linux/amd64/v3 linux/amd64", "linux/amd64"),
        ("x86_64", "linux", "linux/arm64 linux/386", "linux/386"),
        ("aarch64", "", "linux/arm/v7 linux/arm64/v8", "linux/arm64"),
        ("aarch64", "", "linux/amd64 linux/arm/v6 linux/arm/v5", "linux/arm/v6"),
        ("armv6l", "", "linux/arm/v7 linux/arm/v5", "linux/arm/v5"),
        ("riscv64", "", "linux/amd64 linux/riscv64", "linux/riscv64"),
        ("x86_64", "linux/aarch64", "linux/amd64 linux/arm64/v8", "linux/arm64"),
        ("aarch64", "x86_64", "linux/amd64 linux/arm64", "linux/amd64"),
        ("x86_64", "linux/amd64/v3", "linux/amd64 linux/amd64/v3", "linux/amd64/v3"),
    ],
)
def test_the_best_build_is_chosen(machine, asked, offered, chosen):
    assert choice(machine, asked, offered) == chosen


@pytest.mark.parametrize(
    ("asked", "cause"),
    [
        ("", "no build for the platform linux/amd64, only for linux/arm/v6, windows/amd64$"),
        ("linux/arm64", "no build for the platform linux/arm64"),
        ("windows/amd64", "Linux images only"),
        ("linux//v7", "is not of the form"),
    ],
)
def test_a_platform_that_cannot_be_had_is_explained(asked, cause):
    with pytest.raises(ImageError, match=cause):
        choice("x86_64", asked, "linux/arm/v6 unknown/unknown windows/amd64")
