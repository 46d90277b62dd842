"""`--bam URL`, against servers on loopback."""

import contextlib
import http.server
import os
import socket
import subprocess
import threading
import time

import pytest

SECRET = "s3cr3t-value"
FILTER = "svpipe --no-version calls.vcf"
NGINX_CONFIGURATION = """
user {user} {group}; daemon off; master_process off; pid nginx.pid; events {{}}
http {{
    access_log access.log;
    client_body_temp_path .; proxy_temp_path .; fastcgi_temp_path .; uwsgi_temp_path .; scgi_temp_path .;
    server {{
        listen 127.0.0.1:{port} {tls};
        ssl_certificate server.pem; ssl_certificate_key server.key;
        root .;
        location /basic/ {{ alias ./; auth_basic reads; auth_basic_user_file users; }}
        location /token/ {{ alias ./; if ($arg_token != {secret}) {{ return 403; }} }}
        location /whole/ {{ alias ./; max_ranges 0; }}
    }}
}}
"""


@pytest.fixture(autouse=True)
def clear_environment(monkeypatch):
    for name in [name for name in os.environ if name.startswith("AWS_") or name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


def find_free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


@contextlib.contextmanager
def run_server(command, port, directory, environment=None):
    with subprocess.Popen(command, cwd=directory, env=environment, stdout=subprocess.DEVNULL) as process:
        try:
            deadline = time.monotonic() + 30
            while not is_listening(port):
                assert process.poll() is None
                assert time.monotonic() < deadline
                time.sleep(0.05)
            yield
        finally:
            process.kill()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def run_nginx(run_shell, directory, tls=""):
    port = find_free_port()
    run_shell(
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout server.key -out server.pem"
        " -subj /CN=test -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE"
    )
    (directory / "users").write_text(f"user:{{PLAIN}}{SECRET}\n")
    (directory / "nginx.conf").write_text(
        NGINX_CONFIGURATION.format(port=port, tls=tls, secret=SECRET, user=directory.owner(), group=directory.group())
    )
    with run_server(["nginx", "-p", directory, "-c", "nginx.conf", "-e", "error.log"], port, directory):
        yield f"127.0.0.1:{port}"


@pytest.fixture
def host(run_shell, tmp_path):
    with run_nginx(run_shell, tmp_path) as address:
        yield address


@pytest.mark.parametrize("name", ["reads.bam", "reads.cram"])
def test_url_gives_the_records_of_the_local_file(run_shell, host, name):
    run_shell("samtools view -C -T ref.fa -o reads.cram reads.bam; samtools index reads.cram")
    command = f"{FILTER} --reference ref.fa --bam"
    assert run_shell(f"{command} http://{host}/{name}") == run_shell(f"{command} {name}")
    assert "200" not in {line.split()[8] for line in run_shell("cat access.log").splitlines()}


def test_https_verifies_the_certificate(run_shell, tmp_path):
    with run_nginx(run_shell, tmp_path, "ssl") as address:
        command = f"{FILTER} --bam https://{address}/reads.bam"
        assert "certificate" in run_shell(command, status=1)
        assert run_shell(f"SSL_CERT_FILE=server.pem {command}") == run_shell(f"{FILTER} --bam reads.bam")


@pytest.mark.parametrize(
    "template", ["http://user:{secret}@{host}/basic/{name}", "http://{host}/token/{name}?token={secret}"]
)
def test_credentials_reach_no_header_message_or_report(run_shell, host, template):
    url, missing_url = (template.format(secret=SECRET, host=host, name=name) for name in ("reads.bam", "gone.bam"))
    texts = [
        run_shell(f"svpipe -v --bam '{url}' calls.vcf 2>&1"),
        run_shell(f"echo 'demo {url}' > list; svpipe -v --bam-list list calls.vcf 2>&1"),
        run_shell(f"svpipe report -v --bam 'demo={url}' --nearest 1 -o page.html calls.vcf 2>&1; cat page.html"),
        run_shell(f"svpipe -v --bam '{missing_url}' calls.vcf", status=1),
        run_shell(f"svpipe -v --bam '{url}##idx##{missing_url}' calls.vcf", status=1),
        run_shell(f"svpipe --bam reads.bam calls.vcf '{url}'", status=2),
        run_shell(f"svpipe '{url}' --bam reads.bam", status=1),
    ]
    assert [SECRET in text for text in texts] == [False] * len(texts)
    assert all(host in text for text in texts[:5])


def test_server_errors_name_the_cause(run_shell, host):
    assert "does not support range requests" in run_shell(f"{FILTER} --bam http://{host}/whole/reads.bam", status=1)
    assert "credentials" in run_shell(f"{FILTER} --bam http://{host}/basic/reads.bam", status=1)


def test_s3_with_credentials(run_shell, tmp_path):
    port, credentials = find_free_port(), {"MINIO_ROOT_USER": "tester", "MINIO_ROOT_PASSWORD": SECRET}
    command = ["minio", "server", "--quiet", "--address", f"127.0.0.1:{port}", "store"]
    with run_server(
        command, port, tmp_path, os.environ | credentials | {"MINIO_BROWSER": "off", "MINIO_UPDATE": "off"}
    ):
        upload = f"curl -sSf --retry 9 --retry-all-errors --aws-sigv4 aws:amz:us-east-1:s3 -u tester:{SECRET} -X PUT"
        run_shell(f"""{upload} http://127.0.0.1:{port}/bucket
            for name in reads.bam reads.bam.bai; do
                {upload} -H 'x-amz-content-sha256: UNSIGNED-PAYLOAD' --data-binary @$name http://127.0.0.1:{port}/bucket/$name
            done""")
        command = f"AWS_ENDPOINT_URL=http://127.0.0.1:{port} {FILTER} --bam s3://bucket/reads.bam"
        assert "credentials" in run_shell(command, status=1)
        signed_output = run_shell(f"AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY={SECRET} {command}")
        assert signed_output == run_shell(f"{FILTER} --bam reads.bam")


@contextlib.contextmanager
def serve_with_faults(directory, get_fault):
    """`get_fault` maps the number of a request for the BAM to None, "drop", "busy" or "change"."""
    request_numbers = iter(range(1_000_000))

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            path = directory / self.path.lstrip("/")
            fault = get_fault(next(request_numbers)) if path.suffix == ".bam" else None
            if fault == "busy" or not path.exists():
                return self.send_error(503 if fault else 404)
            content = path.read_bytes()
            start, last = map(int, self.headers["Range"].removeprefix("bytes=").split("-"))
            body = content[start : last + 1]
            self.send_response(206)
            self.send_header("Content-Range", f"bytes {start}-{start + len(body) - 1}/{len(content)}")
            self.send_header("ETag", "second" if fault == "change" else "first")
            # Without Content-Length, only the size of the body reveals a dropped connection.
            self.end_headers()
            return self.wfile.write(body[: len(body) // 2] if fault == "drop" else body)

        def log_message(self, *_):
            pass

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}/reads.bam"
        server.shutdown()


def test_dropped_connections_are_retried(run_shell, tmp_path):
    with serve_with_faults(tmp_path, lambda number: ["drop", "busy", None][number % 3]) as url:
        assert run_shell(f"{FILTER} --threads 1 --bam {url}") == run_shell(f"{FILTER} --bam reads.bam")


@pytest.mark.parametrize(("fault", "expected_message"), [("drop", "incomplete"), ("change", "changed on the server")])
def test_lasting_faults_give_an_error_and_no_output(run_shell, tmp_path, fault, expected_message):
    with serve_with_faults(tmp_path, lambda number: fault if number > 7 else None) as url:
        messages = run_shell(f"{FILTER} --threads 1 --bam {url} -o out.vcf", status=1)
    assert expected_message in messages
    assert "corrupt" not in messages
    assert not (tmp_path / "out.vcf").exists()
