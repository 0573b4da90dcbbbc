#include "postgres.h"

#include "utils/builtins.h"

#include "simulate/messages.h"

#define NODES_PER_BOARD 32
#define LINK_CHIPS_PER_BOARD 9

const Message ROUTINE_MESSAGES[] = {
    {REPORTER_NODE, "INFO", "CNK", "Software_Error", "job # left with exit status #"},
    {REPORTER_NODE, "INFO", "FIRMWARE", "BQC", "cache scrub finished after # passes"},
    {REPORTER_NODE, "WARN", "FIRMWARE", "DDR", "single-bit error repaired at @"},
    {REPORTER_BOARD, "INFO", "MMCS", "Block", "block # booted in # seconds"},
    {REPORTER_LINK_CHIP, "INFO", "MC", "BQL", "lane # retrained"},
    {REPORTER_NODE, "WARN", "MUDM", "Message_Unit", "receive queue full, # packets held back"},
    {REPORTER_BOARD, "INFO", "BAREMETAL", "Node_Board", "environment poll took # ms"},
    {REPORTER_NODE, "WARN", "CNK", "Process", "thread # touched a guard page at @"},
    {REPORTER_POWER_MODULE, "INFO", "MC", "DCA", "domain # draws # watts"},
    {REPORTER_NODE, "WARN", "LINUX", "Infiniband", "file server answered after # ms"},
    {REPORTER_BOARD, "WARN", "MC", "Optical_Module", "light level low on channel #"},
    {REPORTER_BOARD, "INFO", "DIAGS", "Node_Board", "self test # passed"},
    {REPORTER_NODE, "WARN", "FIRMWARE", "BQC", "clock drifted by # cycles"},
    {REPORTER_BOARD, "INFO", "BAREMETAL", "Service_Card", "service action # closed"},
};
const int ROUTINE_MESSAGE_COUNT = lengthof(ROUTINE_MESSAGES);

const Fault FAULTS[] = {
    {{REPORTER_NODE, "FATAL", "FIRMWARE", "DDR", "memory error beyond repair at @"},
     {{REPORTER_NODE, "WARN", "FIRMWARE", "DDR", "spare symbol brought in for rank # at @"},
      {REPORTER_NODE, "WARN", "FIRMWARE", "DDR", "read retried # times"}}},
    {{REPORTER_LINK_CHIP, "FATAL", "MC", "BQL", "torus link lost with # lanes down"},
     {{REPORTER_LINK_CHIP, "WARN", "MC", "BQL", "bit error rate rising on lane #"},
      {REPORTER_NODE, "WARN", "FIRMWARE", "Message_Unit", "# torus packets sent again"}}},
    {{REPORTER_BOARD, "FATAL", "MC", "Coolant_Monitor", "board shut down, coolant flow # ml/s"},
     {{REPORTER_BOARD, "WARN", "MC", "Coolant_Monitor", "coolant pressure dipped by # pascals"},
      {REPORTER_NODE, "WARN", "MC", "BQC", "chip warmed by # millikelvin"}}},
    {{REPORTER_POWER_MODULE, "FATAL", "MC", "AC_TO_DC_PWR", "supply tripped with status @"},
     {{REPORTER_POWER_MODULE, "WARN", "MC", "AC_TO_DC_PWR", "input sagged for # ms"},
      {REPORTER_POWER_MODULE, "WARN", "MC", "DCA", "ripple of # mV on domain #"}}},
};
const int FAULT_COUNT = lengthof(FAULTS);

static char *put_digits(char *at, const char *prefix, uint32 number, uint32 base, int width)
{
    while (*prefix != '\0')
        *at++ = *prefix++;
    for (int i = width - 1; i >= 0; i--, number /= base)
        at[i] = "0123456789ABCDEF"[number % base];
    return at + width;
}

int write_location(char *text, int board, Reporter reporter, pg_prng_state *random)
{
    char *at = put_digits(text, "R", board / BOARDS_PER_RACK, 16, 2);

    at = put_digits(at, "-M", board % BOARDS_PER_RACK / BOARDS_PER_MIDPLANE, 10, 1);
    at = put_digits(at, "-N", board % BOARDS_PER_MIDPLANE, 10, 2);
    if (reporter == REPORTER_NODE)
        at = put_digits(at, "-J", draw_below(random, NODES_PER_BOARD), 10, 2);
    else if (reporter == REPORTER_LINK_CHIP)
        at = put_digits(at, "-U", draw_below(random, LINK_CHIPS_PER_BOARD), 10, 2);
    else if (reporter == REPORTER_POWER_MODULE)
        at = put_digits(at, "-D", draw_below(random, 2), 10, 1);
    return (int)(at - text);
}

int write_message(char *text, const Message *message, pg_prng_state *random)
{
    char *at = text;

    for (const char *pattern = message->pattern; *pattern != '\0'; pattern++) {
        if (*pattern == '#')
            at += pg_ultoa_n(1 + draw_below(random, 999), at);
        else if (*pattern == '@')
            at = put_digits(at, "0x", pg_prng_uint32(random), 16, 8);
        else
            *at++ = *pattern;
    }
    return (int)(at - text);
}
