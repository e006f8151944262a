#include "render/whatif/whatif.h"

#include "base/size.h"
#include "cli/cli.h"

#include <unistd.h>

static int whatif(int argc, char **argv) {
    static const struct option options[] = {{"conf", required_argument, NULL, 'c'},
                                            {"card", required_argument, NULL, 'C'},
                                            {"json", no_argument, NULL, 'j'},
                                            {0}};
    static char *settings;
    struct card_choice card = {0};
    bool as_json = false;
    for (int letter; (letter = next_option(&whatif_command, argc, argv, ":", options)) != -1;) {
        as_json |= letter == 'j';
        if (letter == 'c') settings = tidy_settings(optarg);
        if (letter == 'C') card = card_argument(optarg);
    }
    static struct run_options reading = {.takes_snapshots = true};
    static struct answer answer;
    reading.extent = EXTENT_EVERYTHING;
    reading.path = trace_argument(&whatif_command, argc, argv);
    char *problem = find_answer(&answer, &reading, settings, card);
    if (problem) fail(answer.run.subject && settings ? EXIT_USAGE : 1, "%s", problem);
    struct terminal terminal = terminal_for(stdout, STDOUT_FILENO);
    if (as_json)
        render_answer_json(stdout, &answer);
    else
        render_answer_text(&terminal, &answer);
    free_answer(&answer);
    return 0;
}

const struct command whatif_command = {
    "whatif", whatif, "[OPTIONS] [TRACE]", "Replay a trace with other allocator settings, or on another card",
    "  --conf SETTINGS  as for PYTORCH_CUDA_ALLOC_CONF, in place of the recorded ones\n"
    "  --card CARD      another card, such as 24G or L4, with no other process on it\n"
    "  --json           print JSON instead of text\n\n"
    "With neither --conf nor --card, it tries the sensible settings and finds the smallest card.\n"};
