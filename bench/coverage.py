"""Fails if the catalog has a public call that no benchmark makes."""

import re
import sys
from pathlib import Path

from harness import sql

# It does no work of its own, and needs pg_cron loaded: it gives run_retention a schedule.
UNTIMED = {"schedule_monitors", "schedule_retention", "schedule_retraining"}

sources = [path for path in Path(__file__).parent.iterdir() if path.is_file()]
called = {name for path in sources for name in re.findall(r"\brasfp\.(\w+)", path.read_text())}
public = {
    name
    for (name,) in sql(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'rasfp'::regnamespace AND proname !~ '^_'"
    )
}
print(f"{len(public & called)} of {len(public)} public calls have a benchmark")
print(f"with no work to time: {', '.join(sorted(UNTIMED))}")
if missing := public - called - UNTIMED:
    sys.exit(f"no benchmark calls {', '.join(sorted(missing))}")
