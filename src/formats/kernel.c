/*
 * Kernel messages about hardware. The level that the kernel prints says little: every Xid has the
 * same one, and a corrected machine check is an emergency.
 */
#include "postgres.h"

#include "events/severity.h"
#include "formats/parser.h"

#define MCI_STATUS_UNCORRECTED (UINT64CONST(1) << 61)
#define MCI_STATUS_CONTEXT_CORRUPT (UINT64CONST(1) << 57)

static void classify(Record *record, Severity severity, const char *component, Span category)
{
    record->severity = span_of(SEVERITY_NAMES[severity]);
    record->component = span_of(component);
    record->category = category;
}

static Severity xid_severity(int64 xid)
{
    switch (xid) {
    case 48:  /* double-bit ECC error */
    case 62:  /* micro-controller halt */
    case 64:  /* a page or row could not be retired */
    case 74:  /* NVLink error */
    case 79:  /* fallen off the bus */
    case 95:  /* uncontained ECC error */
    case 119: /* GSP timeout */
    case 120: /* GSP error */
    case 140: /* unrecovered ECC error */
    case 143: /* initialisation failed */
        return SEVERITY_FATAL;
    case 13: /* these four mostly come from the application */
    case 31:
    case 43:
    case 45:
    case 63: /* a page or row was retired */
    case 92: /* many single-bit ECC errors */
        return SEVERITY_WARNING;
    default:
        return SEVERITY_ERROR;
    }
}

/* Takes "PCI:0000:9b:00): 79", and returns the code. */
static Span take_xid(Span *text)
{
    if (!take_through(text, "): "))
        return NO_TEXT;

    Span code = *text;
    take_digits(text, 1, 9);
    return take_bytes(&code, code.length - text->length);
}

/* "MC0: 3 CE ...", without the count in old kernels. */
static void classify_edac(Record *record, Span text)
{
    take_word(&text);

    int64 count = take_digits(&text, 1, 9);
    Span type = take_word(&text);
    if (is_text(type, "CE"))
        classify(record, SEVERITY_WARNING, "memory", span_of("EDAC CE"));
    else if (is_text(type, "UE"))
        classify(record, SEVERITY_FATAL, "memory", span_of("EDAC UE"));
    else
        return;
    record->count = (int)Min(record->count * Max(count, 1), 1000000000);
}

/* What follows "[Hardware Error]: ". Most lines only add detail to the one with the verdict. */
static Severity machine_check_severity(Span text)
{
    if (take(&text, "CPU ") && take_through(&text, ": Machine Check")) {
        bool is_exception = take(&text, " Exception");
        uint64 status = 0;

        if (take_through(&text, " Bank ") && take_through(&text, ": "))
            while (hex_value(peek(text)) >= 0)
                status = status << 4 | hex_value(*take_bytes(&text, 1).data);
        if (!(status & MCI_STATUS_UNCORRECTED))
            return SEVERITY_WARNING;
        return is_exception || (status & MCI_STATUS_CONTEXT_CORRUPT) ? SEVERITY_FATAL
                                                                     : SEVERITY_ERROR;
    }
    if (take(&text, "event severity: ")) {
        Severity severity = severity_parse(text);
        return severity != SEVERITY_UNKNOWN ? severity : SEVERITY_WARNING;
    }
    if (starts_with(text, "System Fatal error") || starts_with(text, "Uncorrected"))
        return SEVERITY_FATAL;
    return starts_with(text, "Deferred error") ? SEVERITY_ERROR : SEVERITY_WARNING;
}

static Severity aer_severity(Span text)
{
    Span severity = take_field(&text, ',');

    if (!starts_with(severity, "Uncorrect"))
        return SEVERITY_WARNING;
    return contains(severity, "(Fatal)") ? SEVERITY_FATAL : SEVERITY_ERROR;
}

/* syslog keeps "[ 1234.567890] " before the text. */
static void drop_uptime(Span *message)
{
    Span rest = *message;

    if (!take(&rest, "["))
        return;
    take_spaces(&rest);
    if (take_digits(&rest, 1, 18) >= 0 && take(&rest, ".") && take_digits(&rest, 1, 9) >= 0 &&
        take(&rest, "] "))
        *message = rest;
}

/* Looks for each colon, which is quicker than a search for each phrase. */
static void classify_by_phrase(Record *record, Span text)
{
    while (text.length > 0) {
        Span phrase = take_field(&text, ':');
        Span code;

        if (ends_with(phrase, "[Hardware Error]")) {
            classify(record, machine_check_severity(span_trim(text)), "cpu",
                     span_of("machine check"));
            return;
        }
        if (ends_with(phrase, "PCIe Bus Error") && take(&text, " severity=")) {
            classify(record, aer_severity(text), "pcie", span_of("AER"));
            return;
        }
        if (starts_with(phrase, " SXid (") && (code = take_xid(&text)).length > 0) {
            classify(record, starts_with(text, ", Fatal") ? SEVERITY_FATAL : SEVERITY_WARNING,
                     "nvswitch", join_spans(span_of("SXid"), " ", code));
            return;
        }
    }
}

void classify_kernel_message(Record *record)
{
    drop_uptime(&record->message);

    Span text = span_trim(record->message);
    Span code;
    if (take(&text, "NVRM: Xid (") && (code = take_xid(&text)).length > 0)
        classify(record, xid_severity(whole_number(code, 1, 9)), "gpu",
                 join_spans(span_of("Xid"), " ", code));
    else if (take(&text, "EDAC MC"))
        classify_edac(record, text);
    else if (starts_with(text, "Kernel panic"))
        classify(record, SEVERITY_FATAL, "kernel", span_of("panic"));
    else
        classify_by_phrase(record, text);
}
