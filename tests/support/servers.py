"""Real rate limiters on loopback: nginx and HAProxy in front of a site, and Apache."""

import os
import shutil
import signal
import socket
import subprocess
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from .site import free_port, wait_until

_NGINX = """
daemon off; master_process off; pid {folder}/pid; error_log /dev/null emerg;
events {{}}
http {{
  client_body_temp_path {folder}/body; proxy_temp_path {folder}/proxy;
  fastcgi_temp_path {folder}/fastcgi; uwsgi_temp_path {folder}/uwsgi; scgi_temp_path {folder}/scgi;
  log_format short '$msec $status $host$request_uri'; access_log {folder}/log short;
  limit_req_zone $server_port zone=rate:1m rate={rate}r/s;
  limit_conn_zone $server_port zone=width:1m;
  upstream half_dead {{ server {address}; server unix:{folder}/dead max_fails=0; }}
  server {{ listen 127.0.0.1:{port}; {rules} location / {{ proxy_pass {site}; }} }}
}}
"""
_HAPROXY = """
global
  log stdout format raw local0
frontend limited
  mode http
  bind 127.0.0.1:{port}
  log global
  option dontlognull
  log-format "%Ts.%ms %ST %HP"
  timeout client 60s
  stick-table type ip size 100 expire 30s store http_req_rate(1s)
  http-request track-sc0 src
  http-request deny deny_status 429 if {{ sc_http_req_rate(0) gt {rate} }}
  default_backend site
backend site
  mode http
  timeout connect 5s
  timeout server 60s
  server site {address}
"""
_APACHE = """
LoadModule mpm_prefork_module /usr/lib/apache2/modules/mod_mpm_prefork.so
LoadModule authz_core_module /usr/lib/apache2/modules/mod_authz_core.so
LoadModule alias_module /usr/lib/apache2/modules/mod_alias.so
LoadModule evasive20_module /usr/lib/apache2/modules/mod_evasive20.so
ServerName 127.0.0.1
Listen 127.0.0.1:{port}
User nobody
Group nogroup
PidFile {folder}/pid
ErrorLog /dev/null
CustomLog {folder}/log "%{{sec}}t.%{{msec_frac}}t %>s %U"
DocumentRoot {folder}
AliasMatch ^/page/ {folder}/config
KeepAlive Off
DOSSiteCount {rate}
DOSLogDir {folder}
"""
DEAD_BACKEND = "location /page {{ proxy_pass http://half_dead; proxy_next_upstream off; }}"
"""Every other request gets a 502."""
_PROGRAMS = {
    "nginx": (_NGINX, ["-e", "/dev/null", "-c"]),
    "haproxy": (_HAPROXY, ["-db", "-f"]),
    "apache2": (_APACHE, ["-X", "-f"]),
}


class Line(NamedTuple):
    """Of the server's own access log."""

    at: float
    status: int
    path: str


def find_program(name):
    return shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin")


class Server:
    def __init__(self, program, site, *, rate=10, rules=""):
        """`rules` are nginx's, with the zones `rate` and `width` and the upstream `half_dead`."""
        self.port, self._folder = free_port(), TemporaryDirectory()
        folder, (template, options) = Path(self._folder.name), _PROGRAMS[program]
        folder.chmod(0o777)  # Apache does not run as root
        values = {"site": site.url(""), "address": f"{site.host}:{site.port}", "rate": rate}
        text = template.format(
            folder=folder, port=self.port, rules=rules.format(**values), **values
        )
        (folder / "config").write_text(text)
        self._log = folder / "log"
        with self._log.open("a") as log:
            command = [find_program(program), *options, folder / "config"]
            self._process = subprocess.Popen(command, stdout=log, start_new_session=True)
        wait_until(self._listens)

    def url(self, path, host="127.0.0.1"):
        return f"http://{host}:{self.port}{path}"

    def numbered(self, count, prefix="/page"):
        return [self.url(f"{prefix}/{number}") for number in range(count)]

    @property
    def pages(self):
        rows = (line.split() for line in self._log.read_text().splitlines())
        lines = (Line(float(row[0]), int(row[1]), row[2]) for row in rows if row[0][0].isdigit())
        return sorted(line for line in lines if "/" in line.path and "robots.txt" not in line.path)

    def close(self):
        self._process.send_signal(signal.SIGKILL)
        self._process.wait()
        self._folder.cleanup()

    def _listens(self):
        assert self._process.poll() is None, "the server did not start"
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False
