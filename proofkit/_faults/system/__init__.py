"""Real failures of files, connections and child processes, caused underneath the app's libraries."""
