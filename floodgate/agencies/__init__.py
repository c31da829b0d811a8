"""The agencies' data services: the Corps' CWMS, USGS Water Data, NWS's NWPS and the IEM archive."""
