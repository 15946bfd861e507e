"""Where the command's requests go, and how they are signed. ZARRKIT_S3_ENDPOINT is an S3 server."""

import http.server
import json
import os
import subprocess
import sys
import threading
import uuid
from pathlib import Path

import botocore.session
import numpy as np
import pytest
import zarr


class Recorder(http.server.ThreadingHTTPServer):
    """Has one group, and keeps the headers of each request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.seen = f"http://127.0.0.1:{self.server_port}", []
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def signatures(self):
        """Each key, region and session token that was used."""
        scopes = [
            (headers["Authorization"].split("Credential=")[1].split("/"), headers) for headers in self.seen
        ]
        return {(scope[0], scope[2], headers["X-Amz-Security-Token"]) for scope, headers in scopes}


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.seen.append(self.headers)
        body = b'{"zarr_format": 3, "node_type": "group"}'
        self.send_response(200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


@pytest.fixture
def servers():
    both = Recorder(), Recorder()
    yield both
    for server in both:
        server.shutdown()
        server.server_close()


def environment(servers, **variables):
    """The default of everything that could ask another host leads to the second server."""
    return {
        "HOME": os.getcwd(),
        "PATH": os.environ["PATH"],
        "AWS_METADATA_ENDPOINT": servers[1].url,
        "HTTPS_PROXY": servers[1].url,
    } | variables


def options(**settings):
    return [word for key, value in settings.items() for word in ("--store-option", f"{key}={value}")]


def write_aws_files(config, credentials=""):
    Path(".aws").mkdir()
    Path(".aws/config").write_text(config)
    Path(".aws/credentials").write_text(credentials)


ENVIRONMENT_KEYS = {
    "AWS_ACCESS_KEY_ID": "env",
    "AWS_SECRET_ACCESS_KEY": "s",
    "AWS_SESSION_TOKEN": "env-token",
}


@pytest.mark.parametrize("variable", ["AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL", "AWS_ENDPOINT"])
@pytest.mark.parametrize("setting", ["endpoint", "aws_endpoint_url", "AWS_ENDPOINT_URL_S3"])
def test_the_users_endpoint_and_keys_are_not_mixed_with_others(zarrkit, servers, variable, setting):
    ours, other = servers
    write_aws_files(f"[default]\nendpoint_url = {other.url}\n")
    env = environment(servers, **ENVIRONMENT_KEYS, **{variable: other.url})
    given = options(**{setting: ours.url}, access_key_id="given", secret_access_key="s")
    zarrkit("attrs", "s3://bucket", *given, env=env)
    assert (ours.signatures(), other.seen) == ({("given", "us-east-1", None)}, [])


@pytest.mark.parametrize(
    ("variables", "settings", "signature"),
    [
        ({}, {}, ("default-key", "eu-west-1", None)),
        ({"AWS_PROFILE": "work"}, {}, ("work-key", "eu-north-1", "work-token")),
        ({"AWS_PROFILE": "work", "AWS_REGION": "sa-east-1"}, {}, ("work-key", "sa-east-1", "work-token")),
        ({"AWS_PROFILE": "work", **ENVIRONMENT_KEYS}, {}, ("env", "eu-north-1", "env-token")),
        (ENVIRONMENT_KEYS, {"profile": "work"}, ("work-key", "eu-north-1", "work-token")),
        ({"AWS_PROFILE": "process"}, {}, ("process-key", "us-east-1", None)),
        ({"AWS_PROFILE": "", "AWS_SESSION_TOKEN": ""}, {}, ("default-key", "eu-west-1", None)),
    ],
)
def test_profiles_are_read_in_the_order_of_awss_tools(zarrkit, servers, variables, settings, signature):
    ours, other = servers
    printed = json.dumps({"Version": 1, "AccessKeyId": "process-key", "SecretAccessKey": "s"})
    Path("keys.py").write_text(f"print({printed!r})")
    write_aws_files(
        f"[default]\nregion = eu-west-1\nendpoint_url = {ours.url}\n"
        f"[profile work]\r\nregion = eu-north-1\r\nservices = mine\r\nendpoint_url = {other.url}\r\n"
        f"[services mine]\ns3 =\n  endpoint_url = {ours.url}\n"
        f"[profile process]\nendpoint_url = {ours.url}\ncredential_process = {sys.executable} keys.py\n",
        "[default]\naws_access_key_id = default-key\naws_secret_access_key = s\n"
        "[work]\naws_access_key_id = work-key\naws_secret_access_key = s\naws_session_token = work-token\n",
    )
    zarrkit("attrs", "s3://bucket", *options(**settings), env=environment(servers, **variables))
    assert (ours.signatures(), other.seen) == ({signature}, [])


def test_a_profile_that_is_missing_is_named(zarrkit, servers):
    env = environment(servers, AWS_PROFILE="wrok", AWS_ENDPOINT_URL=servers[0].url)
    assert 'no profile "wrok"' in zarrkit.fails("attrs", "s3://bucket", env=env)


def test_a_header_is_sent(zarrkit, servers):
    zarrkit("attrs", servers[0].url, "--header", "Authorization: Bearer a:b", env=environment(servers))
    assert {headers["Authorization"] for headers in servers[0].seen} == {"Bearer a:b"}


def test_folder_markers_are_no_files(zarrkit, servers):
    keys = {"access_key_id": "zarrkit", "secret_access_key": "zarrkit-test-secret"}
    endpoint, prefix = os.environ["ZARRKIT_S3_ENDPOINT"], str(uuid.uuid4())
    access = options(endpoint=endpoint, **keys)
    zarr.create_group("a").create_array("deep/v", data=np.arange(4).reshape(2, 2), chunks=(1, 1))
    Path("a/empty.txt").touch()
    zarrkit("copy", "a", f"s3://zarrkit/{prefix}", *access)

    client = botocore.session.Session().create_client(
        "s3", "us-east-1", endpoint_url=endpoint, **{f"aws_{name}": value for name, value in keys.items()}
    )
    for marker in [
        "",
        "deep/",
        "deep/v/",
        "deep/v/c/",
        "deep/v/c/0/",
        "deep/v/c/5/",
        "deep_$folder$",
        "none/",
    ]:
        client.put_object(Bucket="zarrkit", Key=f"{prefix}/{marker}")
    assert zarrkit("verify", f"s3://zarrkit/{prefix}", *access) == b"stray    empty.txt\nno damage\n"
    zarrkit("copy", f"s3://zarrkit/{prefix}", "b", *access)
    zarrkit("diff", "--bytes", "a", "b")
    zarrkit("diff", "--bytes", "a", f"s3://zarrkit/{prefix}", *access)
    zarrkit("copy", "a", f"s3://zarrkit/{prefix}", "--overwrite", *access)
    zarrkit("diff", "a", f"s3://zarrkit/{prefix}", *access)


def test_a_folder_and_a_bucket_need_few_open_files(zarrkit, servers):
    keys = {"access_key_id": "zarrkit", "secret_access_key": "zarrkit-test-secret"}
    access = options(endpoint=os.environ["ZARRKIT_S3_ENDPOINT"], **keys)
    url = f"s3://zarrkit/{uuid.uuid4()}"
    group = zarr.create_group("a")
    for nth in range(20):
        group.create_array(f"v{nth}", data=np.arange(1, 61), chunks=(1,), shards=(2,))
    for command in [
        ["copy", "a", f"{url}/same"],
        ["diff", "a", f"{url}/same"],
        ["diff", "--bytes", "a", f"{url}/same"],
        ["copy", "a", f"{url}/regrouped", "--shards", "30"],
        ["copy", "a", f"{url}/encoded", "--compressor", "gzip"],
        ["copy", f"{url}/regrouped", "b", "--shards", "none"],
        ["diff", f"{url}/encoded", "b"],
    ]:
        limited = ["sh", "-c", 'ulimit -n 128 && exec "$@"', "sh", zarrkit.binary, *command, *access]
        done = subprocess.run(limited, check=False, capture_output=True, timeout=100)
        assert done.returncode == 0, done
