from proof import BUILD, CALENDAR, OPTIONS, event

import proofkit as pk


@pk.proof(claim="unchanged", build=BUILD)
def reads_a_calendar(run):
    """A calendar with three events is downloaded."""
    run.write(f"{CALENDAR}/.Radicale.props", '{"tag": "VCALENDAR", "D:displayname": "Work"}')
    server = run.server("radicale", f".venv/bin/python -m radicale {OPTIONS}", ready="/.web/")
    for day in (1, 2, 3):
        run.write(f"{CALENDAR}/{day}.ics", event(day))
    calendar = server.get("/demo/work/", headers={"Authorization": "Basic ZGVtbzpkZW1v"}, timeout=10)
    run.check("status", calendar.status, equals=200)
    run.check("events", calendar.text.count("BEGIN:VEVENT"), equals=3)
