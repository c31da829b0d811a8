"""The agencies' data services: the Corps' CWMS, USGS Water Data, NWS's NWPS and the IEM archive.

These are the services' known faults. Each has a test in tests/floodgate/records/agencies.

- A reply may cover a period that is shifted by an hour. Values are placed by their stamps, CWMS requests
  overlap, and stamps outside the reply's own period are refused.
- Everything is in UTC, whatever CWMS's `time-zone` says. Requests are cut at New Year, which IEM cannot
  cross.
- CWMS stamps a mean at its end, so it counts for the period before its stamp.
- Codes for a missing value, ice and rejected quality codes are gaps. Other negative flows are kept.
- Each reply's own unit is converted, and a blank one is refused.
- Pages may overlap or cycle. Each time counts once, and one with two values is a gap.
- Pages may stop short. CWMS's are checked against its total. USGS gives none, so the rest is asked for again.
- A 429 or 503 is retried after its `Retry-After`. Once the retries are spent, the service's other requests
  get one try each.
- An empty reply is a gap. It is not cached, and nor is a partial reply or one for the last three days.
"""

import logging

# Quiet dataretrieval before it is imported. It warns that a mapping library is missing, which we do not need,
# and it logs its paging cursors.
logging.getLogger("dataretrieval").setLevel(logging.ERROR)
