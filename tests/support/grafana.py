"""A mock of Grafana's API, held to the routes and status codes of its specification."""

import json
import re

from tests.support import shared_data

# The shared list lacks this route, without which an edit cannot be told from an older push.
_GET_DASHBOARD = {
    "call": "dashboard.get_dashboard",
    "method": "GET",
    "path": "/api/dashboards/uid/{uid}",
    "statuses": [200, 401, 403, 404, 500],
}


def routes():
    return [*json.loads(shared_data("grafana/routes.json").read_text())["routes"], _GET_DASHBOARD]


class MockGrafana:
    def __init__(self, authorization):
        self.authorization, self.prefix = authorization, ""
        self.folders, self.datasources, self.dashboards, self.homes = {}, {}, {}, {}
        self.writes, self.requests, self.violations = [], [], []
        self.before = {}
        """By call, a function to run first. If it gives a status and a body, they are the answer."""
        self._routes = routes()

    def __call__(self, request):
        self.requests.append(request)
        for route in self._routes:
            match = re.fullmatch(self.prefix + route["path"].format(uid="([^/]+)"), request.path)
            if match and route["method"] == request.method:
                status, body = self._answer(route, request, match.groups())
                if status not in route["statuses"] + route.get("undocumented", []):
                    self.violations.append((route["call"], status))
                return status, body
        return 404, {"message": "Not found"}

    def edit(self, uid, **changes):
        """Save a dashboard as a person would."""
        self.dashboards[uid] |= changes | {"version": self.dashboards[uid]["version"] + 1}

    def _answer(self, route, request, uids):
        name, bodies = route["call"].partition(".")[2], [json.loads(request.body)] if request.body else []
        if "body" in route and set(bodies[0]) - set(route["body"]):
            self.violations.append((name, list(bodies[0])))
        if request.headers["Authorization"] != self.authorization:
            return 401, {"message": "Invalid API key"}
        if answer := self.before.get(name, lambda: None)():
            return answer
        if bodies:
            self.writes.append(name)
        return getattr(self, f"_{name}")(*uids, *bodies)

    def _get_folder(self, uid):
        return _found(self.folders.get(uid))

    def _create_folder(self, folder):
        if any(folder["uid"] == f["uid"] or folder["title"] == f["title"] for f in self.folders.values()):
            return 409, {"message": "a folder with the same name already exists"}
        return 200, self.folders.setdefault(folder["uid"], folder)

    def _get_datasource_by_uid(self, uid):
        return _found(self.datasources.get(uid))

    def _create_datasource(self, source):
        if any(source["name"] == other["name"] for other in self.datasources.values()):
            return 409, {"message": "data source with the same name already exists"}
        return 200, {"datasource": self.datasources.setdefault(source["uid"], source)}

    def _update_datasource_by_uid(self, uid, source):
        self.datasources[uid] = source
        return 200, {"datasource": source}

    def _get_dashboard(self, uid):
        board = self.dashboards.get(uid)
        return _found(board and {"dashboard": board, "meta": {"folderUid": self.homes.get(uid)}})

    def _update_dashboard(self, body):
        board = body["dashboard"]
        version = self.dashboards.get(board["uid"], {}).get("version", 0)
        if "id" in board or body["folderUid"] not in self.folders:
            return 404 if "id" in board else 400, {"message": "not found"}
        if version and board.get("version") != version and not body["overwrite"]:
            return 412, {"message": "The dashboard has been changed", "status": "version-mismatch"}
        self.dashboards[board["uid"]] = board | {"id": 7, "version": version + 1}
        self.homes[board["uid"]] = body["folderUid"]
        return 200, {"uid": board["uid"], "version": version + 1, "status": "success"}


def _found(thing):
    return (200, thing) if thing else (404, {"message": "not found"})
