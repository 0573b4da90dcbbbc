"""Lines a second through parse_events and parse_telemetry, on simulated logs and on real ones."""

import gzip
from functools import partial

from harness import connection, figure, race, real_data, seed, sql, table, target

LINES = 250_000

# Each is an expression over a simulated event, its number n and its host.
EPOCH = "extract(epoch FROM ts)::bigint"
EVENTS = {
    "alcf": """CASE n WHEN 1 THEN 'RECID,MSG_ID,CATEGORY,COMPONENT,SEVERITY,EVENT_TIME,JOBID,BLOCK,'
        'LOCATION,SERIALNUMBER,CPU,COUNT,CTLACTION,MESSAGE,DIAGS,QUALIFIER,MACHINE_NAME'
        ELSE format('%s,"00040020","%s","%s","%s","%s",7,"BLOCK-1","%s","S1",3,"","","%s",'
                    '"F","","m"',
                    n, category, component, severity, ts::timestamp, location, message) END""",
    "bgl": f"""concat_ws(' ', '-', {EPOCH}, to_char(ts, 'YYYY.MM.DD'), location,
        to_char(ts, 'YYYY-MM-DD-HH24.MI.SS.US'), location, 'RAS', component, severity, message)""",
    "dmesg": "to_char(ts, '[Dy Mon DD HH24:MI:SS YYYY] ') || category || ': ' || message",
    "ipmi_sel": """concat_ws(' | ', to_hex(n % 65536), to_char(ts, 'MM/DD/YYYY | HH24:MI:SS'),
        (ARRAY['Memory #0x02 | Correctable ECC', 'Fan FAN2 | Lower Critical going low',
               'System Event #0x01 | Timestamp Clock Sync'])[1 + n % 3], 'Asserted')""",
    "journal": f"""replace(json_build_object('__CURSOR', concat(md5(message), md5(location),
        md5(host), md5(category)), '__REALTIME_TIMESTAMP', {EPOCH} || '000000',
        '__MONOTONIC_TIMESTAMP', n::text, '_BOOT_ID', md5(host), '_HOSTNAME', host, 'PRIORITY', '4',
        'SYSLOG_IDENTIFIER', component, 'MESSAGE', message)::text, ' : ', ':')""",
    "lanl": f"concat_ws(' ', n, host, component, category, {EPOCH}, 1, message)",
    "syslog (RFC 3164)": """format('%s %s %s[7]: %s', to_char(ts, 'Mon DD HH24:MI:SS'), host,
        component, message)""",
    "syslog (RFC 5424)": """format('<28>1 %s %s %s 7 - [origin a="b"] %s',
        to_char(ts, 'YYYY-MM-DD"T"HH24:MI:SS.US"Z"'), host, component, message)""",
}
TELEMETRY = {
    "influx": f"""format('ipmi_sensor,host=%s,name=fan_%s,unit=rpm status=1i,value=%s %s000000000',
        host, n % 50, n % 9000, {EPOCH})""",
    "ipmi_sensors": f"""CASE n % 100 WHEN 1 THEN {EPOCH}::text
        ELSE format('cn%s: Fan %s Tach     | %s RPM     | ok',
                    n / 100 % 100, n % 100, n % 9000) END""",
    "nvidia_smi": """CASE n WHEN 1 THEN 'timestamp, index, temperature.gpu, power.draw [W]'
        ELSE format('%s, %s, %s, %s.25 W', to_char(ts, 'YYYY/MM/DD HH24:MI:SS.MS'), n % 8, n % 90,
                    n % 700) END""",
}


def measure(name: str, call: str) -> tuple[str, int, float, float]:
    """Of the lines in "raw": their bytes, and how many are read and parsed a second."""
    sql("VACUUM ANALYZE raw")
    lines, width = sql("SELECT count(*), avg(length(line))::integer FROM raw")[0]

    def parse() -> None:
        [(rows,)] = sql(f"SELECT count(ts) FROM {call}")
        if rows < 0.98 * lines:
            raise RuntimeError(f"{name}: only {rows} rows from {lines} lines")

    seconds = race({"read": partial(sql, "SELECT count(line) FROM raw"), "parse": parse})
    return name, width, lines / seconds["read"], lines / seconds["parse"]


def main() -> None:
    parse_events = "rasfp.parse_events('raw', time_zone => 'Europe/Berlin', year => 2025)"
    parse_telemetry = "rasfp.parse_telemetry('raw', time_zone => 'Europe/Berlin')"
    sql("CREATE UNLOGGED TABLE raw (number bigserial, line text)")
    sql(f"""CREATE UNLOGGED TABLE events AS
            SELECT *, (row_number() OVER ())::integer AS n, left(location, 10) AS host
            FROM rasfp.simulate_events({LINES}, {seed()})""")

    found = []
    for name, line in (EVENTS | TELEMETRY).items():
        sql(f"TRUNCATE raw; INSERT INTO raw SELECT n, {line} FROM events")
        call = parse_events if name in EVENTS else parse_telemetry
        found.append(measure(f"Simulated {name}", call))

    for name in ("lanl/HPC.log.gz", "bgl/sample.log.gz"):
        if path := real_data(name):
            sql("TRUNCATE raw")
            loading = connection().cursor().copy("COPY raw (line) FROM STDIN")
            with gzip.open(path, "rt") as log, loading as copy:
                for line in log:
                    copy.write_row([line.rstrip("\n")])
            found.append(measure(name, parse_events))

    table(
        "Millions of lines a second",
        ["Lines", "Bytes a line", "Reading them", "Parsing them"],
        ([name, str(width), *(figure(r / 1e6) for r in rates)] for name, width, *rates in found),
    )
    rate, slowest = min((parsed, name) for name, _, _, parsed in found)
    target(f"the slowest, lines/s ({slowest})", rate, at_least=1_000_000)


if __name__ == "__main__":
    main()
