"""Flood tasks: dams, gauges and a storm."""
