"""A MinIO server on loopback, and a client that shares no code with the product."""

import urllib.request
from pathlib import Path

import pyarrow.fs
from harness import Process, free_endpoint, wait_until

USER, SECRET = "user-of-the-tests", "secret/of+the-tests"


class Store:
    def __init__(self):
        self.address = free_endpoint().removeprefix("tcp://")
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://{self.address}",
            "AWS_ACCESS_KEY_ID": USER,
            "AWS_SECRET_ACCESS_KEY": SECRET,
        }
        self.start()
        where = {"endpoint_override": self.address, "scheme": "http", "region": "us-east-1"}
        self.files = pyarrow.fs.S3FileSystem(access_key=USER, secret_key=SECRET, allow_bucket_creation=True, **where)
        self.files.create_dir("lake")

    def start(self):
        settings = {"ROOT_USER": USER, "ROOT_PASSWORD": SECRET, "BROWSER": "off", "UPDATE": "off"}
        env = {f"MINIO_{name}": value for name, value in settings.items()} | {"HOME": str(Path.cwd())}
        self.server = Process("server", "--quiet", "--address", self.address, "minio", program="minio", env=env)
        wait_until(self.is_ready, lambda: self.server.log)

    def is_ready(self):
        try:
            with urllib.request.urlopen(f"http://{self.address}/minio/health/cluster"):
                return True
        except OSError:
            return False

    def put(self, key, contents):
        with self.files.open_output_stream(f"lake/{key}", compression=None) as file:
            file.write(contents)
        return f"s3://lake/{key}"

    def get(self, key):
        with self.files.open_input_stream(f"lake/{key}", compression=None) as file:
            return file.read()

    def listing(self):
        found = self.files.get_file_info(pyarrow.fs.FileSelector("lake", recursive=True))
        return sorted(item.path.removeprefix("lake/") for item in found if item.is_file)
