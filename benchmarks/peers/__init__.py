"""Live grading as a skilled user of other tools would write it. Nothing here imports FloodGate."""
