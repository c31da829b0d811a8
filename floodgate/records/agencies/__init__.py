"""The agencies' data services: the Corps' CWMS, USGS Water Data, NWS's NWPS and the IEM archive."""

import logging

# Quiet dataretrieval before it is imported. It warns that a mapping library is missing, which we do not need,
# and it logs its paging cursors.
logging.getLogger("dataretrieval").setLevel(logging.ERROR)
