"""The four services on a loopback port, serving a known record in their own formats.

Ratings, storage series, the Nashville District's catalogue and error replies are synthetic: no real sample
of them was at hand.
"""

import json
import re
import threading
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlencode, urlsplit

import numpy as np

FORECAST_HEADER = (
    "station,issued[UTC],primaryname,primaryunits,secondaryname,secondaryunits,forecast_valid[UTC],"
    "primary_value,secondary_value"
)
RATING = [(stage, 60.0 * stage**2) for stage in np.arange(1, 70.05, 0.1).round(1).tolist()]


def second(text):
    return datetime.fromisoformat(text).timestamp()


def stamp(time, form="%Y-%m-%dT%H:%M:%S+00:00"):
    return datetime.fromtimestamp(time, UTC).strftime(form)


def stage_of(flow):
    return float(np.sqrt(flow / 60))


class Agencies:
    """`tamper(service, query, reply)` may change any reply, or return a status and a body in its place."""

    def __init__(self):
        self.cwms = {}  # id: {"units", "rows": [[second, value, quality]]}
        self.usgs = {}  # site: [properties]
        self.gauges = {}  # lid: {"flood", "ratings", "observed": [[second, stage]], "forecasts": [[...]]}
        self.page_size = 400
        self.shift = 0  # seconds by which CWMS misreads the period that is asked for
        self.requests = []
        self.recorded = []  # replies to send first, whatever is asked
        self.headers = {}  # sent with every reply, in place of the usual ones
        self.tamper = lambda service, query, reply: None
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), self._handler())
        self.root = f"http://127.0.0.1:{self._server.server_port}"
        threading.Thread(target=self._server.serve_forever, args=(0.01,), daemon=True).start()

    def close(self):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        paths = {"CWMS": "/cwms-data/", "USGS": "", "NWPS": "/nwps/v1", "IEM": ""}
        return {f"FLOODGATE_{name}_URL": self.root + path for name, path in paths.items()}

    def serve(self, basin, record, minutes=60):
        """Each step's mean as that of its every hour, levels in straight lines, and true forecasts."""
        first, step = record.times[0].timestamp(), record.step.total_seconds()
        edges = first + step * np.arange(len(record.times))
        hours = np.arange(first, edges[-1] + 1, 3600)

        def means(place, quantity, times):
            return record.columns[f"{place.id}_{quantity}"][((times - first) // step).astype(int)]

        def levels(place, quantity):
            return np.interp(hours, edges, record.columns[f"{place.id}_{quantity}"])

        for dam in basin.dams:
            for names, units, times, values in [
                (dam.cwms.release, "cms", hours + 3600, means(dam, "release_cfs", hours) * 0.3048**3),
                (dam.cwms.inflow, "cfs", hours + 3600, means(dam, "inflow_cfs", hours)),
                (dam.cwms.elevation, "m", hours, levels(dam, "elevation_ft") * 0.3048),
                (dam.cwms.storage, "ac-ft", hours, levels(dam, "storage_af")),
            ]:
                rows = [[time, value, 0] for time, value in zip(times.tolist(), values.tolist(), strict=True)]
                if names:
                    self.cwms[names[0]] = {"units": units, "rows": rows}
        times = np.arange(first, edges[-1], 60 * minutes)
        for gauge in basin.gauges:
            flows = (
                means(gauge, "flow_cfs", times) + means(gauge, "flow_cfs", np.maximum(first, times - 1))
            ) / 2
            readings = list(zip(times.tolist(), flows.tolist(), strict=True))
            if gauge.usgs:
                common = {"time_series_id": "a1", "unit_of_measure": "ft^3/s", "approval_status": "Approved"}
                self.usgs[f"USGS-{gauge.usgs}"] = [
                    {"time": stamp(time), "value": f"{flow:g}", "qualifier": None, **common}
                    for time, flow in readings
                ]
            stages = {name: {"stage": ft + 0.5, "flow": -9999} for name, ft in gauge.stages_ft.items()}
            self.gauges[gauge.nws] = {
                "flood": {"stageUnits": "ft", "flowUnits": "cfs", "categories": stages},
                "ratings": {
                    "stageUnits": "ft",
                    "flowUnits": "cfs",
                    "data": [{"stage": s, "flow": f} for s, f in RATING],
                },
                "observed": [[time, stage_of(flow)] for time, flow in readings],
                "forecasts": [
                    [issue - 7620, valid, stage_of(np.interp(valid, times, flows)), ""]
                    for issue in np.arange(first + 64_800, edges[-1], 86_400)
                    for valid in issue + 21_600 * np.arange(20)
                ],
            }

    def _timeseries(self, query):
        if query["name"] not in self.cwms:
            return 404, {"message": "Time series not found", "incidentIdentifier": "1", "details": {}}
        series = self.cwms[query["name"]]
        begin, end = (second(query[edge]) + self.shift for edge in ("begin", "end"))
        rows = [[round(time * 1000), *rest] for time, *rest in series["rows"] if begin <= time <= end]
        first = int(query.get("page", 0))
        reply = {"begin": stamp(begin), "end": stamp(end), "time-zone": "US/Central", "total": len(rows)}
        reply |= {"units": series["units"], "values": rows[first : first + self.page_size]}
        return 200, reply | (
            {"next-page": str(first + self.page_size)} if first + self.page_size < len(rows) else {}
        )

    def _continuous(self, query):
        begin, end = map(second, (query.get("time") or query["datetime"]).split("/"))
        if end - begin > timedelta(days=1100).total_seconds() or "sortby" in query:
            return 400, {"code": "InvalidQuery", "description": "The requested time envelope is too large"}
        rows = [
            r for r in self.usgs.get(query["monitoring_location_id"], []) if begin <= second(r["time"]) <= end
        ]
        first = int(query.get("cursor") or query.get("offset") or 0)
        page, links = rows[first : first + self.page_size], []
        if len(page) == self.page_size:
            # An exactly full last page links back to rows that were already sent.
            onward = {"cursor": first + len(page)} if first + len(page) < len(rows) else {"offset": len(page)}
            asked = {name: value for name, value in query.items() if name not in ("cursor", "offset")}
            href = f"{self.root}/ogcapi/v1/collections/continuous/items?{urlencode(asked | onward)}"
            links = [{"rel": "next", "href": href}]
        return 200, _features(page) | {"links": links}

    def _metadata(self, query):
        entry = {"computation_identifier": "Instantaneous", "begin": "2007-10-01", "end": "2026-01-01"}
        listed = [entry | {"parameter_code": "00065", "parameter_name": "Gage height"}]
        if query["monitoring_location_id"] in self.usgs:
            listed.append(entry | {"parameter_code": "00060", "parameter_name": "Discharge"})
        return 200, _features(listed)

    def _hml(self, query):
        begin, end, station = second(query["sts"]), second(query["ets"]), query["station"]
        gauge, minute = self.gauges.get(station, {"observed": [], "forecasts": []}), "%Y-%m-%d %H:%M"
        if query["kind"] == "obs":
            lines = [
                f"{station},{stamp(t, minute)},{s:.4f}" for t, s in gauge["observed"] if begin <= t < end
            ]
            header = "station,valid[UTC],Stage[ft]" if lines else "station,valid,label,value"
        else:
            lines = [
                f"{station},{stamp(issue, minute)},Stage,ft,Flow,kcfs,{stamp(valid, minute)},{stage},{flow}"
                for issue, valid, stage, flow in gauge["forecasts"]
                if begin <= issue < end and stamp(issue, "%Y") == stamp(begin, "%Y")
            ]
            header = FORECAST_HEADER if lines else FORECAST_HEADER.replace("[UTC]", "")
        return 200, "".join(f"{line}\n" for line in [header, *lines])

    def _answer(self, path, query):
        if self.recorded:
            return "recorded", 200, self.recorded.pop(0)
        if path == "/cwms-data/timeseries":
            return "cwms", *self._timeseries(query)
        if path == "/cwms-data/catalog/TIMESERIES":
            names = [name for name in self.cwms if re.fullmatch(query["like"], name, re.IGNORECASE)]
            return "catalogue", 200, {"entries": [{"name": name} for name in names]}
        if path == "/ogcapi/v1/collections/continuous/items":
            return "usgs", *self._continuous(query)
        if path == "/ogcapi/v1/collections/time-series-metadata/items":
            return "metadata", *self._metadata(query)
        if path == "/cgi-bin/request/hml.py":
            return query["kind"], *self._hml(query)
        lid, _, part = path.removeprefix("/nwps/v1/gauges/").partition("/")
        if lid not in self.gauges or (part and not self.gauges[lid][part]):
            return "nwps", 404, {"code": 5, "message": f"[{lid}] could not find gauge ID", "details": []}
        return (
            part or "nwps",
            200,
            self.gauges[lid][part] if part else {"lid": lid, "flood": self.gauges[lid]["flood"]},
        )

    def _handler(self):
        agencies = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                url = urlsplit(self.path)
                query = dict(parse_qsl(url.query))
                service, status, reply = agencies._answer(url.path, query)
                agencies.requests.append((service, query, dict(self.headers)))
                status, reply = agencies.tamper(service, query, reply) or (status, reply)
                body = reply if isinstance(reply, str | bytes) else json.dumps(reply)
                body = body.encode() if isinstance(body, str) else body
                self.send_response(status)
                kind = "octet-stream" if service in ("obs", "forecasts") else "json"
                usual = {"Content-Type": f"application/{kind}", "Content-Length": str(len(body))}
                for name, value in (usual | agencies.headers).items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(body)

            def log_message(self, *_):
                pass

        return Handler


def _features(rows):
    features = [
        {"type": "Feature", "id": f"{n}{row.get('time')}", "properties": row} for n, row in enumerate(rows)
    ]
    return {"type": "FeatureCollection", "features": features, "numberReturned": len(rows)}
