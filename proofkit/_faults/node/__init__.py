"""Faults in Node apps. finder/ looks functions up before launch; ../hooks/node runs inside the app."""
