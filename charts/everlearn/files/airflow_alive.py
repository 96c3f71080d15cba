"""Fails if the API server says that the named part has no heartbeat. `airflow jobs check` costs seconds of CPU."""

import json
import sys
import urllib.request

try:
    with urllib.request.urlopen("http://localhost:8080/api/v2/monitor/health", timeout=20) as answer:
        health = json.load(answer)
except OSError:
    sys.exit(0)  # the API server has a probe of its own
# No restart mends a database that is down.
sys.exit(health["metadatabase"]["status"] == "healthy" and health[sys.argv[1]]["status"] != "healthy")
