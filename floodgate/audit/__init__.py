"""What a lazy or cheating agent can get from a set of flood tasks."""

from floodgate.audit.findings import Audit, Check
from floodgate.audit.run import audit

__all__ = ["Audit", "Check", "audit"]
