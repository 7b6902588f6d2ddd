"""From a request to sealed evidence: plan, build, run every cell, seal."""
