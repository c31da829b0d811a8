"""The agencies' data services: the Corps' CWMS, USGS Water Data, NWS's NWPS and the IEM archive."""

import logging

# Before it is imported: it warns of a mapping library that is not needed here, and quotes its cursors.
logging.getLogger("dataretrieval").setLevel(logging.ERROR)
