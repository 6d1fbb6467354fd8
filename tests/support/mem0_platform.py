"""A mock of hosted Mem0. It follows the routes and fields of the service's published OpenAPI document."""

import json
import time
import uuid
from urllib.parse import parse_qsl, urlsplit


class Platform:
    """Adds wait in `events` until `finish` is called, unless *at_once*."""

    def __init__(self, at_once=False):
        self.memories, self.events, self.merged, self.requests = {}, {}, set(), []
        self.at_once, self.down = at_once, False

    def put(self, text, **fields):
        id = str(uuid.uuid4())
        self.memories[id] = {"id": id, "memory": text, "created_at": "2026-03-01T09:30:00Z", **fields}
        return id

    def finish(self, id, *facts, error=None):
        event = self.events[id]
        whose = {name: value for name, value in event["payload"].items() if name.endswith("_id")}
        results = [
            {"id": self.put(fact, **whose), "data": {"memory": fact}, "event": "ADD"} for fact in facts
        ]
        event.update(status="FAILED" if error else "SUCCEEDED", results=results, error=error)

    def __call__(self, request):
        url, body = urlsplit(request.path), json.loads(request.body or "{}")
        query, name = dict(parse_qsl(url.query)), url.path.split("/")[-2]
        self.requests.append((time.monotonic(), url.path))
        match request.method, url.path.replace(name, "ID") if len(name) == 36 else url.path:
            case "GET", "/v1/ping/":
                return 200, {"org_id": "o", "project_id": "p", "user_email": "a@example.org"}
            case "POST", "/v3/memories/add/":
                return 200, self._add(body)
            case "GET", "/v1/event/ID/":
                return (503, {}) if self.down else (200, self.events[name])
            case "POST", "/v3/memories/search/":
                words = set(body["query"].lower().split())
                rows = [
                    row | {"score": len(words & set(row["memory"].lower().split())) / len(words)}
                    for row in self._rows(body)
                ]
                # A search's schema has no replaced_by.
                rows = [{k: v for k, v in row.items() if k != "replaced_by"} for row in rows]
                return 200, {"results": sorted(rows, key=lambda row: -row["score"])[: body.get("top_k", 10)]}
            case "POST", "/v3/memories/":
                rows, size = self._rows(body), min(200, int(query.get("page_size", 100)))
                end = int(query.get("page", 1)) * size
                return 200, {
                    "count": len(rows),
                    "next": "url" if end < len(rows) else None,
                    "results": rows[end - size : end],
                }
            case "PUT" | "DELETE", "/v1/memories/ID/" if name not in self.memories:
                return 404, {"error": "Memory not found!"}
            case "PUT", "/v1/memories/ID/":
                self.memories[name]["memory"] = body["text"]
                return 200, self.memories[name]
            case "DELETE", "/v1/memories/ID/":
                del self.memories[name]
                return 200, {"message": "Memory deleted successfully!"}
            case "DELETE", "/v1/memories/":
                self.memories = {id: row for id, row in self.memories.items() if not _fits(row, query)}
                return 200, {"message": "Delete in progress.", "event_id": str(uuid.uuid4())}
        raise AssertionError(request)

    def _add(self, body):
        id = str(uuid.uuid4())
        self.events[id] = {
            "id": id,
            "status": "PENDING",
            "payload": body | body.get("filters", {}),
            "results": [],
        }
        if self.at_once or body.get("infer") is False:
            self.finish(id, body["messages"][0]["content"])
        if body.get("infer") is False:
            return {"status": "SUCCEEDED", "event_id": id, "results": self.events[id]["results"]}
        return {"status": "PENDING", "event_id": id}

    def _rows(self, body):
        shown = [
            row for id, row in self.memories.items() if body.get("include_merged") or id not in self.merged
        ]
        shown = [
            row for row in shown if body.get("show_expired") or row.get("expiration_date", "9") > "2026-06"
        ]
        return [row for row in shown if _fits(row, body["filters"])]


def _fits(row, filters):
    def fits(name, value):
        if name in ("AND", "OR"):
            return (all if name == "AND" else any)(_fits(row, part) for part in value)
        allowed = value["in"] if isinstance(value, dict) else [value]
        return name in row if value == "*" else row.get(name) in allowed

    return all(fits(*pair) for pair in filters.items())
