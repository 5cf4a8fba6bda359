"""Third-party programs for the slow tests, each installed once and shared by all test processes."""

import os
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from workboard.core.files import locked

TOOLS = Path(os.environ.get("WORKBOARD_TEST_TOOLS") or Path(__file__).parents[2] / ".tools").absolute()
# Read before any test replaces it. Installers alone get it back, for the user's mirrors, certificates and caches.
INSTALLERS_ENV = {
    name: os.environ[name] for name in ("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME") if name in os.environ
}
_INSTALL_TIMEOUT = 900


def conda(*specs, any_user=False):
    """The bin folder of a conda-forge environment: `conda("postgresql=18.1")`.

    Pass `any_user` for a program that refuses root: whoever runs it instead may not be able to enter the checkout.
    """
    micromamba = _installer("micromamba")

    def install(prefix):
        channel = ["--override-channels", "--channel", "conda-forge"]
        _run([micromamba, "create", "--yes", "--quiet", "--prefix", prefix, *channel, *specs])

    return once("-".join(["conda", *specs]), install, any_user=any_user) / "bin"


def npm(*specs, node=None):
    """The folder that holds `node_modules` (programs are in `node_modules/.bin`): `npm("left-pad@1.3.0")`.

    `node` is a bin folder to take Node.js from, such as `conda("nodejs=22")`.
    """
    path = os.pathsep.join([str(node), *os.get_exec_path()]) if node else None
    program = _installer("npm", path)

    def install(prefix):
        prefix.mkdir()
        flags = ["--no-audit", "--no-fund", "--no-package-lock"]
        _run([program, "install", "--prefix", prefix, *flags, *specs], env={"PATH": path} if path else {})

    return once("-".join(["npm", *specs]), install)


def debian(package, program):
    """The path of a program, from the machine or else from Debian: `debian("openssh-server", "sshd")`."""
    path = os.pathsep.join([*os.get_exec_path(), "/usr/sbin", "/sbin"])
    if not shutil.which(program, path=path):
        apt_install(package)
    return Path(shutil.which(program, path=path))


def apt_install(package):
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        pytest.skip(f"needs the package {package}")
    apt_get = ["apt-get", "--yes", "--quiet", "-o", f"DPkg::Lock::Timeout={_INSTALL_TIMEOUT}"]
    with locked(TOOLS / "apt.lock", wait=_INSTALL_TIMEOUT):
        _run([*apt_get, "update"])
        _run([*apt_get, "install", "--no-install-recommends", package], env={"DEBIAN_FRONTEND": "noninteractive"})


def once(name, install, *, any_user=False):
    """The folder that `install(folder)` makes. It is called unless an earlier call under this name has finished."""
    parent = _open_to_all() if any_user else TOOLS
    prefix = parent / re.sub(r"[^\w.]+", "-", name)
    finished = prefix / ".installed"
    # Installed in place, because conda writes the prefix into the programs.
    with locked(parent / f"{prefix.name}.lock", wait=_INSTALL_TIMEOUT):
        if not finished.exists():
            shutil.rmtree(prefix, ignore_errors=True)
            install(prefix)
            finished.touch()
    return prefix


def _open_to_all():
    if os.geteuid() != 0 or all(folder.stat().st_mode & 0o001 for folder in TOOLS.parents):
        return TOOLS
    return Path("/var/cache/workboard-test-tools")


def _installer(name, path=None):
    return shutil.which(name, path=path) or pytest.skip(f"needs {name} to install a program")


def _run(argv, env=None):
    done = subprocess.run(
        argv,
        env=os.environ | INSTALLERS_ENV | (env or {}),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=_INSTALL_TIMEOUT,
        umask=0o022,
    )
    assert done.returncode == 0, f"{argv} failed:\n{done.stdout[-2000:]}\n{done.stderr[-2000:]}"
