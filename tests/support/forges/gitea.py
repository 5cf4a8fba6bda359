"""A real Gitea on loopback, and repositories on it."""

import itertools
import os
import pwd
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from tests.support import tools
from tests.support.forges.site import BOT, STRANGER, HostedSite
from tests.support.servers import free_port
from tests.support.world import wait_for
from workboard.adapters.forge.address import Address

_CONFIG = """\
RUN_USER = {user}
WORK_PATH = {home}
[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = {port}
ROOT_URL = http://127.0.0.1:{port}/
DISABLE_SSH = true
OFFLINE_MODE = true
[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 60000
[queue]
; The default kind is polled, up to two seconds apart.
TYPE = channel
[indexer]
ISSUE_INDEXER_TYPE = db
[security]
INSTALL_LOCK = true
[cron.update_checker]
ENABLED = false
[log]
LEVEL = Warn
"""


class GiteaServer:
    def __init__(self, url, tokens):
        self.url, self.tokens = url, tokens
        self.names = (f"api{number}" for number in itertools.count(1))
        self._http = httpx.Client(base_url=f"{url}/api/v1", timeout=120, trust_env=False)

    def call(self, method, path, body=None, login=BOT):
        reply = self._http.request(method, path, json=body, headers={"authorization": f"token {self.tokens[login]}"})
        assert reply.is_success, f"{method} {path}: {reply.status_code} {reply.text}"
        return reply.json() if reply.content else None


@contextmanager
def running_gitea():
    program = tools.conda("gitea=1.25.5", any_user=True) / "gitea"
    user = pwd.getpwnam("nobody") if os.geteuid() == 0 else pwd.getpwuid(os.geteuid())  # Gitea refuses root
    home = Path(tempfile.mkdtemp(prefix="gitea-", dir="/tmp"))  # pytest's own folders are closed to other users
    port = free_port()
    config = home / "app.ini"
    config.write_text(_CONFIG.format(user=user.pw_name, home=home, port=port))
    options = {"cwd": home, "env": {"HOME": str(home), "USER": user.pw_name, "PATH": f"{program.parent}:{os.defpath}"}}
    if os.geteuid() == 0:
        options |= {"user": user.pw_uid, "group": user.pw_gid, "extra_groups": []}
        for path in (home, config):
            os.chown(path, user.pw_uid, user.pw_gid)

    def gitea(*args):
        done = subprocess.run([program, "-c", config, *args], capture_output=True, text=True, timeout=200, **options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def token_for(login):
        account = ["--username", login, "--email", f"{login}@example.invalid", "--password", os.urandom(8).hex()]
        return gitea("admin", "user", "create", *account, "--must-change-password=false", "--access-token").split()[-1]

    try:
        gitea("migrate")
        server = GiteaServer(f"http://127.0.0.1:{port}", {login: token_for(login) for login in (BOT, STRANGER)})
        with (home / "log.txt").open("w") as log:
            process = subprocess.Popen([program, "-c", config, "web"], stdout=log, stderr=log, **options)
        try:
            _wait_until_serving(server, process, home / "log.txt")
            yield server
        finally:
            process.kill()
            process.wait()
    finally:
        shutil.rmtree(home, ignore_errors=True)


def _wait_until_serving(server, process, log):
    deadline = time.monotonic() + 200
    while True:
        with suppress(httpx.TransportError):
            return server.call("GET", "/version")
        assert process.poll() is None, log.read_text()
        assert time.monotonic() < deadline, log.read_text()
        time.sleep(0.1)


class GiteaSite(HostedSite):
    def __init__(self, server, folder):
        self.server = server
        slug = server.call("POST", "/user/repos", {"name": next(server.names), "default_branch": "main"})["full_name"]
        origin = f"{server.url.replace('://', f'://{BOT}:{server.tokens[BOT]}@')}/{slug}.git"
        folder.mkdir(parents=True, exist_ok=True)
        super().__init__(folder, origin, Address("gitea", server.url, slug), server.tokens[BOT])
        self._labels = {}
        # Gitea digests a first push in the background, and has no pull requests until it has.
        wait_for(lambda: not self._call("GET", "")["empty"], 120)

    def add_issue(self, title, labels=(), body="", login=BOT):
        number = self._call("POST", "/issues", {"title": title, "body": body}, login)["number"]
        for name in labels:  # which only someone who may write can add
            self.add_label(number, name)
        return number

    def edit_issue(self, number, **fields):
        self._call("PATCH", f"/issues/{number}", fields)

    def remove_labels(self, number):
        self._call("DELETE", f"/issues/{number}/labels")

    def delete_issue(self, number):
        self._call("DELETE", f"/issues/{number}")

    def add_comment(self, number, body, login=BOT):
        return self._call("POST", f"/issues/{number}/comments", {"body": body}, login)["id"]

    def add_review_comment(self, number, body, path):
        comment = {"body": body, "path": path, "new_position": 1}
        self._call("POST", f"/pulls/{number}/reviews", {"event": "COMMENT", "comments": [comment]})

    def add_review(self, number, body):
        self._call("POST", f"/pulls/{number}/reviews", {"event": "COMMENT", "body": body})

    def delete_comment(self, number, comment_id):
        self._call("DELETE", f"/issues/comments/{comment_id}")

    def add_label(self, number, name):
        self._call("POST", f"/issues/{number}/labels", {"labels": [self._label(name)]})

    def close(self, number):
        self._call("PATCH", f"/issues/{number}", {"state": "closed"})

    def set_check(self, commit, name, state):
        self._call("POST", f"/statuses/{commit}", {"context": name, "state": state})

    def edit(self, **settings):
        self._call("PATCH", "", settings)

    def protect(self, **rules):
        self._call("POST", "/branch_protections", {"rule_name": "main", "enable_push": True, **rules})

    def _label(self, name):
        if name not in self._labels:
            self._labels[name] = self._call("POST", "/labels", {"name": name, "color": "#888888"})["id"]
        return self._labels[name]

    def _call(self, method, path, body=None, login=BOT):
        return self.server.call(method, f"/repos/{self.slug}{path}", body, login)
