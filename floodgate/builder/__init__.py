"""From a basin and its flows to flood tasks."""
