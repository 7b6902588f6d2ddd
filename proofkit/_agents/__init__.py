"""Stand-ins for what an app depends on: scripted agents and models, and recorded services."""
