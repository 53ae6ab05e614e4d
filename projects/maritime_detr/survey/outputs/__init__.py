"""A survey's folder: its record, and the files that are made from it."""

FORMAT_VERSION = 2
ABOUT, RECORD, SIGHTINGS = "survey.json", "frames.jsonl", "sightings.csv"
VIEWS = ("contacts.geojson", "contacts.csv", "contacts.gpx", "contacts.kml", "report.html")
COVERAGE, FINDINGS = "coverage.geojson", "findings.json"
