"""What runs inside the app, on its standard library alone. Nothing here is for proofkit to import."""
