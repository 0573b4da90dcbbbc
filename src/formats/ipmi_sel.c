/* ipmitool sel list and elist: id | date | time | sensor | event | direction | detail */
#include "postgres.h"

#include "events/severity.h"
#include "formats/parser.h"

/* The sensor types of the IPMI specification, as ipmitool spells them. Longer ones come first. */
static const char *const SENSOR_TYPES[] = {"Temperature",
                                           "Voltage",
                                           "Current",
                                           "Fan",
                                           "Memory",
                                           "Processor",
                                           "Power Supply",
                                           "Power Unit",
                                           "Physical Security",
                                           "Platform Security",
                                           "Cooling Device",
                                           "Drive Slot / Bay",
                                           "Drive Slot",
                                           "POST Memory Resize",
                                           "System Firmwares",
                                           "System Firmware Progress",
                                           "System Firmware Error",
                                           "Event Logging Disabled",
                                           "Watchdog1",
                                           "Watchdog2",
                                           "Watchdog 2",
                                           "System Event",
                                           "Critical Interrupt",
                                           "Button",
                                           "Module / Board",
                                           "Microcontroller",
                                           "Add-in Card",
                                           "Chassis",
                                           "Chip Set",
                                           "Other FRU",
                                           "Cable / Interconnect",
                                           "Terminator",
                                           "System Boot Initiated",
                                           "Boot Error",
                                           "OS Boot",
                                           "OS Critical Stop",
                                           "Slot / Connector",
                                           "System ACPI Power State",
                                           "Platform Alert",
                                           "Entity Presence",
                                           "Monitor ASIC",
                                           "LAN",
                                           "Management Subsys Health",
                                           "Battery",
                                           "Session Audit",
                                           "Version Change",
                                           "FRU State",
                                           "OEM record"};

/* The log has no severities. The first phrase that an event holds, in lower case, decides. */
static const struct {
    const char *phrase;
    Severity severity;
} PHRASES[] = {{"non-critical", SEVERITY_WARNING},
               {"uncorrectable", SEVERITY_FATAL},
               {"correctable", SEVERITY_WARNING},
               {"non-recoverable", SEVERITY_FATAL},
               {"non-fatal", SEVERITY_ERROR},
               {"fatal", SEVERITY_FATAL},
               {"ierr", SEVERITY_FATAL},
               {"thermal trip", SEVERITY_FATAL},
               {"critical stop", SEVERITY_FATAL},
               {"predictive", SEVERITY_WARNING},
               {"critical", SEVERITY_ERROR},
               {"fail", SEVERITY_ERROR},
               {"fault", SEVERITY_ERROR},
               {"error", SEVERITY_ERROR},
               {"perr", SEVERITY_ERROR},
               {"serr", SEVERITY_ERROR},
               {"lost", SEVERITY_ERROR},
               {"degraded", SEVERITY_WARNING},
               {"throttled", SEVERITY_WARNING},
               {"non-redundant", SEVERITY_WARNING},
               {"limit exceeded", SEVERITY_WARNING}};

static Severity severity_of(Span event)
{
    char lower[64];
    int length = Min(event.length, (int)sizeof(lower) - 1);

    for (int i = 0; i < length; i++)
        lower[i] = (char)(event.data[i] | 0x20);
    lower[length] = '\0';
    for (size_t i = 0; i < lengthof(PHRASES); i++)
        if (strstr(lower, PHRASES[i].phrase) != NULL)
            return PHRASES[i].severity;
    return SEVERITY_INFO;
}

static Span type_of(Span sensor)
{
    for (size_t i = 0; i < lengthof(SENSOR_TYPES); i++) {
        Span rest = sensor;
        if (peek(sensor) == SENSOR_TYPES[i][0] && take(&rest, SENSOR_TYPES[i]) &&
            (rest.length == 0 || peek(rest) == ' '))
            return span_of(SENSOR_TYPES[i]);
    }
    return take_word(&sensor);
}

/*
 * Up to 1.8.18 the date is month/day/year. Since then it follows the locale, and a zone follows the
 * time: a two-digit year is the C locale's, and AM or PM is American.
 */
static const char *read_date(const Parser *parser, Span date, Span time, Stamp *stamp)
{
    int64 parts[3];
    bool has_dots = memchr(date.data, '.', date.length) != NULL;

    for (int i = 0; i < 3; i++)
        if ((i > 0 && !(take(&date, "/") || take(&date, ".") || take(&date, "-"))) ||
            (parts[i] = take_digits(&date, 1, 4)) < 0)
            return "it has no date";
    if (parts[0] > 31) {
        *stamp = (Stamp){.year = (int)parts[0], .month = (int)parts[1], .day = (int)parts[2]};
        return NULL;
    }

    bool is_month_first = parts[2] < 100 || time.length <= (int)strlen("09:26:53") ||
                          contains(time, " AM") || contains(time, " PM");
    DayOrder order = parser->day_order;
    if (order == DAY_ORDER_UNKNOWN && !has_dots && parts[1] <= MONTHS_PER_YEAR &&
        parts[0] != parts[1] && (!is_month_first || parts[0] > MONTHS_PER_YEAR))
        return NEEDS_DAY_ORDER;

    bool day_first = order == DAY_FIRST || (order == DAY_ORDER_UNKNOWN && has_dots);
    *stamp = (Stamp){
        .year = (int)(parts[2] >= 100 ? parts[2] : parts[2] + (parts[2] < 70 ? 2000 : 1900)),
        .month = (int)parts[day_first],
        .day = (int)parts[!day_first]};
    return NULL;
}

const char *parse_ipmi_sel(Parser *parser, Span line, Record *record)
{
    take_host_prefix(&line, record);
    record->code = span_trim(take_field(&line, '|'));
    if (hex_value(peek(record->code)) < 0 || record->code.length > 4 || line.length == 0)
        return "it does not start with a record's id";

    Span date = span_trim(take_field(&line, '|'));
    Span time = span_trim(take_field(&line, '|'));
    if (is_text(date, "Pre-Init") || starts_with(date, "S+"))
        return "it was logged before the controller's clock was set";

    Stamp stamp;
    const char *fault = read_date(parser, date, time, &stamp);
    if (fault != NULL)
        return fault;
    if (!take_time_and_zone(&time, &stamp) || time.length > 0)
        return "no time follows the date";

    record->message = span_trim(line);
    record->component = type_of(span_trim(take_field(&line, '|')));

    /* Vendors add detail between parentheses, and that may hold a bar too. */
    Span event = take_field(&line, '|');
    event = record->category = span_trim(take_field(&event, '('));
    bool is_over = contains(line, " Deasserted") || ends_with(event, " Deasserted");
    record->severity = span_of(SEVERITY_NAMES[is_over ? SEVERITY_INFO : severity_of(event)]);
    return calendar_time(&parser->calendar, stamp, &record->ts);
}
