/* Observing a host that knows nothing of it: kiln profile, and the environment behind it. */
#include "test/support/host.h"
#include "test/support/shell.h"

#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define HOST "$BUILD/examples/dlopen_host $BUILD/lib/libkiln.so.1"

static double figure(const char *key) {
    json_t *value = json_object_get(json_array_get(shell_json(), 0), key);
    assert_true(json_is_number(value));
    return json_number_value(value);
}

static void libraries_attach_through_the_environment(void **state) {
    (void)state;
    shell(0, "KILN_HOOKS=$BUILD/examples/plugins/profiler.so " HOST);
    shell_printed("profiler: double<<<(1, 1, 1), 128>>> ");
    shell(1, "KILN_HOOKS=$BUILD/examples/plugins/profiler.so:$TMPDIR/absent.so " HOST);
    shell_printed("KILN_HOOKS: ");
    shell_printed("absent.so");
}

static void a_privileged_host_ignores_the_environment(void **state) {
    (void)state;
    struct statvfs volume;
    assert_int_equal(statvfs(shell_path(""), &volume), 0);
    SKIP_UNLESS(geteuid() == 0 && !(volume.f_flag & ST_NOSUID) &&
                    !prctl(PR_GET_NO_NEW_PRIVS, 0, 0, 0, 0),
                "this process cannot make a set-group-id program");
    shell(0, "cd $TMPDIR; install -g 12345 -m 2700 $BUILD/examples/dlopen_host privileged;"
             "chmod g+x privileged; KILN_HOOKS=absent.so KILN_TRACE=leak.json "
             "./privileged $BUILD/lib/libkiln.so.1 && ! test -e leak.json");
}

static void nvtx_ranges_reach_a_tool(void **state) {
    (void)state;
    const char *tool = "NVTX_INJECTION64_PATH=$BUILD/test/plugins/nvtx_tool.so";
    shell(0, "%s KILN_NVTX=1 " HOST, tool);
    shell_printed("push double\npop\n");
    assert_null(strstr(shell(0, "%s " HOST, tool), "push"));
    shell(0, "KILN_NVTX=1 " HOST);
}

static void the_summary_joins_processes_and_keeps_the_status(void **state) {
    (void)state;
    shell(3, "$KILN profile --json -- sh -c \"" HOST "; " HOST "; exit 3\"");
    assert_int_equal(json_array_size(shell_json()), 1);
    assert_int_equal(figure("timed_calls"), 2);
    assert_float_equal(figure("gb_per_s") * figure("mean_us") * 1e3, 2 * 3 * sizeof(int32_t), 0.01);
    shell(127, "$KILN profile -- $TMPDIR/absent");
    shell(0, "$KILN profile true; ! ls -d $TMPDIR/kiln-profile-*");
    shell_printed("no launch through Kiln was seen in true");
}

struct trace_event {
    const char *phase, *category, *name;
    int process, track;
    double start, duration;
};

static struct trace_event read_event(json_t *json) {
    struct trace_event event = {.category = "", .start = -1, .duration = -1};
    json_error_t error;
    if (json_unpack_ex(json, &error, 0, "{sssssisis?ss?Fs?F}", "ph", &event.phase, "name",
                       &event.name, "pid", &event.process, "tid", &event.track, "cat",
                       &event.category, "ts", &event.start, "dur", &event.duration))
        fail_msg("%s", error.text);
    assert_true(strlen(event.phase) == 1 && strchr("MXisf", *event.phase));
    assert_true(*event.phase == 'M' || event.start > 0);
    assert_true((*event.phase == 'X') == (event.duration >= 0));
    return event;
}

/* The format's one rule between events: two slices on a track nest, or do not meet. */
static void assert_nests(json_t *events, const struct trace_event *a) {
    const double rounding = 1e-4;
    for (size_t i = 0; i < json_array_size(events); i++) {
        struct trace_event b = read_event(json_array_get(events, i));
        double end = a->start + a->duration;
        if (*b.phase == 'X' && b.process == a->process && b.track == a->track &&
            b.start > a->start && b.start < end - rounding)
            assert_true(b.start + b.duration <= end + rounding);
    }
}

static int count_slices(json_t *events, const char *category) {
    int count = 0;
    for (size_t i = 0; i < json_array_size(events); i++) {
        struct trace_event event = read_event(json_array_get(events, i));
        if (*event.phase == 'X' && strcmp(event.category, category) == 0) {
            assert_nests(events, &event);
            count++;
        }
    }
    return count;
}

static void traces_are_well_formed(void **state) {
    (void)state;
    shell(0, "$KILN profile --json --trace $TMPDIR/joined.json -- $KILN check --no-cache --tune "
             "examples/softmax.json");
    int launches = (int)(figure("calls") + figure("trials"));
    json_t *trace = json_load_file(shell_path("joined.json"), JSON_REJECT_DUPLICATES, NULL);
    json_t *events = json_object_get(trace, "traceEvents");
    assert_int_equal(count_slices(events, "launch"), launches);
    assert_int_equal(count_slices(events, "device"), launches);
    assert_int_equal(count_slices(events, "compile"), 3);
    json_decref(trace);

    shell(0, "ln -s $BUILD/examples/dlopen_host \"$TMPDIR/$(printf 'a\"\\n\\377')\";"
             "KILN_TRACE=$TMPDIR/own.json $TMPDIR/a\\\"* $BUILD/lib/libkiln.so.1");
    events = json_load_file(shell_path("own.json"), JSON_REJECT_DUPLICATES, NULL);
    assert_int_equal(count_slices(events, "device"), 1);
    json_t *process = json_object_get(json_array_get(events, 0), "args");
    assert_string_equal(json_string_value(json_object_get(process, "name")), "a\"\n\xef\xbf\xbd");
    json_decref(events);
}

/* That test opens the library twice, and tunes a kernel on each device the first time. */
static void a_trace_outlasts_dlclose(void **state) {
    (void)state;
    shell(0, "KILN_CACHE_DIR=$TMPDIR/cold KILN_TRACE=$TMPDIR/reloaded.json $BUILD/test/api/table");
    json_t *trace = json_load_file(shell_path("reloaded.json"), JSON_REJECT_DUPLICATES, NULL);
    assert_int_equal(count_slices(trace, "tuned"), 2);
    json_decref(trace);
}

#define IDLE_HOST "env KILN_HOOKS=$BUILD/test/plugins/lingerer.so " HOST
#define STOP_ONCE "& for i in $(seq 600); do %s && break; sleep 0.05; done; kill $!; "

static void a_server_that_a_signal_ends_has_a_summary_and_a_trace(void **state) {
    (void)state;
    const char *profile = "$KILN profile --json --output totals --trace ended.json";
    const char *is_written = "grep -qs 'timed_calls\": 1' kiln-profile-*/*.summary && "
                             "grep -q 'ph\": \"f' kiln-profile-*/*.trace";
    shell(128 + SIGTERM, "cd $TMPDIR; %s -- " IDLE_HOST STOP_ONCE "wait $!", profile, is_written);
    shell(0, "cat $TMPDIR/totals; ! ls -d $TMPDIR/kiln-profile-*");
    assert_int_equal(figure("timed_calls"), 1);
    json_t *trace = json_load_file(shell_path("ended.json"), JSON_REJECT_DUPLICATES, NULL);
    assert_int_equal(count_slices(json_object_get(trace, "traceEvents"), "device"), 1);
    json_decref(trace);
}

static void paths_stay_where_they_were_when_the_host_moves(void **state) {
    (void)state;
    shell(0, "cd $TMPDIR; KILN_SUMMARY=totals.%%p KILN_SAVE=moved " IDLE_HOST STOP_ONCE,
          "test -s totals.$!");
    shell(0, "cd $TMPDIR; cat totals.* && test -e moved/double.json");
    assert_int_equal(figure("calls"), 1);
}

static void a_saved_launch_is_a_case(void **state) {
    (void)state;
    shell(0, "KILN_DEVICE=cpu $KILN profile --save $TMPDIR/report -- $BUILD/examples/demo");
    shell(0, "$KILN check --device cpu $TMPDIR/report");
    shell(1, "sed -i 's/weights \\//2 * weights \\//' $TMPDIR/report/softmax.py; $KILN check "
             "--device cpu $TMPDIR/report");
    shell_printed("out[0], sample 0");
}

/* The summary has one launch to go by, since the rest are trials: a card must be otherwise idle.
 * The simulator's clock has no noise, so there a small launch will do. */
static void the_summary_agrees_with_bench_on_a_large_kernel(void **state) {
    (void)state;
    int count = host_simulator() ? 1 << 18 : 1 << 30;
    shell_write(
        "large.json",
        "{\"source\": \"watched.py\", \"kernel\": \"add_one\", \"config\": {\"BLOCK\": 1024},"
        " \"grid\": [%d], \"expect\": [], \"scratch\": [\"y\"], \"args\": ["
        "{\"name\": \"x\", \"type\": \"*fp32\", \"count\": %d, \"values\": [1]},"
        "{\"name\": \"y\", \"type\": \"*fp32\", \"count\": %d, \"values\": [0]},"
        "{\"name\": \"n\", \"type\": \"i32\", \"value\": %d}]}",
        count / 1024, count, count, count);
    shell(0, "cp test/kernels/watched.py $TMPDIR; $KILN profile --json -- $KILN bench --device "
             "cuda --json $TMPDIR/large.json");
    double summary = json_number_value(json_object_get(json_array_get(shell_json(), 1), "mean_us"));
    print_message("bench %.1f us, summary %.1f us\n", figure("us"), summary);
    assert_float_equal(summary / figure("us"), 1, 0.05);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libraries_attach_through_the_environment),
        cmocka_unit_test(a_privileged_host_ignores_the_environment),
        cmocka_unit_test(nvtx_ranges_reach_a_tool),
        cmocka_unit_test(the_summary_joins_processes_and_keeps_the_status),
        cmocka_unit_test(traces_are_well_formed),
        cmocka_unit_test(a_trace_outlasts_dlclose),
        cmocka_unit_test(a_server_that_a_signal_ends_has_a_summary_and_a_trace),
        cmocka_unit_test(paths_stay_where_they_were_when_the_host_moves),
        cmocka_unit_test(a_saved_launch_is_a_case),
        cmocka_unit_test(the_summary_agrees_with_bench_on_a_large_kernel),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
