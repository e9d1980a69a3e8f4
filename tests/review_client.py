"""A client of the review server that needs no browser."""

import csv
import http.client
import io
import json
from types import SimpleNamespace
from urllib.parse import urlsplit
from uuid import uuid4


class Client:
    """Sends each path as it is, where other clients would tidy it first."""

    def __init__(self, server):
        self.port, self.token = server.port, urlsplit(server.address).query.removeprefix("token=")
        self.cookie = {"Cookie": f"nodescout-{self.port}={self.token}"}

    def send(self, path, body=None, headers=None):
        connection = http.client.HTTPConnection("127.0.0.1", self.port)
        connection.request("POST" if body else "GET", path, body, self.cookie if headers is None else headers)
        response = connection.getresponse()
        answer = SimpleNamespace(status=response.status, body=response.read(), headers=response.headers)
        connection.close()
        return answer

    def json(self, path):
        return json.loads(self.send(path).body)

    def slide(self, folder):
        row = next(row for row in self.json("/worklist")["slides"] if row["folder"] == folder)
        return self.json(f"/slides/{row['id']}/review")

    def act(self, folder, action, **fields):
        slide = self.slide(folder)
        event = {
            "id": uuid4().hex,
            "action": action,
            **{key: slide[key] for key in ("fingerprint", "revision")},
        }
        return self.send(f"/slides/{slide['id']}/actions", json.dumps(event | fields))

    def table(self, name):
        return list(csv.DictReader(io.StringIO(self.send(f"/tables/reviewed_{name}.csv").body.decode())))
