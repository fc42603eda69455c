/* Where a cgroup's workload comes from, what it is called, and whether it is sampled. */
#include <ftw.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <cmocka.h>

#include "agent/config.h"
#include "agent/files.h"
#include "agent/origins/json_stream.h"
#include "agent/workloads.h"
#include "capture/cgroups.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define ID2 "f123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define UID "11111111-2222-3333-4444-555555555555"
#define UID2 "11111111-2222-3333-4444-666666666666"
#define SLICE "kubepods-besteffort-pod11111111_2222_3333_4444_555555555555.slice"
#define POD "/kubepods/pod" UID "/" ID
#define KUBERNETES "kubernetes=1", "kubernetes_url=http://127.0.0.1:1" /* nothing contacts it */
#define OLD UINT64_MAX

static char folder[64];
static struct workloads *workloads;
static struct pods *pods;

static int enter_folder(UNUSED void **state)
{
	snprintf(folder, sizeof(folder), "/tmp/ktally-labels-test-XXXXXX");
	return !mkdtemp(folder) || chdir(folder);
}

static int remove_entry(const char *path, UNUSED const struct stat *status, UNUSED int type,
			UNUSED struct FTW *place)
{
	return remove(path);
}

static int leave_folder(UNUSED void **state)
{
	workloads_free(workloads);
	pods_free(pods);
	workloads = NULL;
	pods = NULL;
	return chdir("/") || nftw(folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

/* JSON is written with ' here, to spare the backslashes. The result lasts until the next call. */
static const char *quoted(const char *text)
{
	static char json[4096];

	snprintf(json, sizeof(json), "%s", text);
	for (char *mark = json; (mark = strchr(mark, '\''));)
		*mark = '"';
	return json;
}

static void write_file(const char *parent, const char *name, const char *text)
{
	char path[512];
	FILE *file;

	assert_int_equal(files_make_folder(parent), 0);
	snprintf(path, sizeof(path), "%s/%s", parent, name);
	file = fopen(path, "w");
	assert_non_null(file);
	fputs(quoted(text), file);
	fclose(file);
}

static int load(const char *const *settings, struct agent_config *config, struct ktally_error *err)
{
	const char *all[24] = { "kubelet_log_directory=logs", "docker_directories=none, docker",
				"podman_directories=podman" };
	struct config_source source = { .settings = all, .setting_count = 3 };

	while (*settings)
		all[source.setting_count++] = *settings++;
	return config_load(&source, NULL, config, err);
}

static void configure_with(const char *const *settings)
{
	struct agent_config config;
	struct ktally_error err;
	struct pod_keys keys;

	if (load(settings, &config, &err))
		fail_msg("%s", err.message);
	workloads_free(workloads);
	pods_free(pods);
	pods = NULL;
	assert_int_equal(workloads_new(&config.labels, &workloads, NULL), 0);
	if (!config.labels.kubernetes.enabled)
		return;
	assert_int_equal(pod_keys_parse(config.labels.kubernetes.pod_labels, &keys, NULL), 0);
	pods = pods_new(&keys, NULL);
	workloads_follow(workloads, pods, WATCH_UP);
}

#define configure(...) configure_with((const char *const[]){ "host=h", ##__VA_ARGS__, NULL })

/* The values of some labels, with "|" between them. */
static const char *labels(const char *cgroup, const char *names)
{
	static char values[1024];
	struct label_list list = { 0 };
	char words[256], *rest;
	size_t used = 0;

	workloads_label(workloads, cgroup, "sh", &list);
	snprintf(words, sizeof(words), "%s", names);
	for (char *name = strtok_r(words, " ", &rest); name; name = strtok_r(NULL, " ", &rest)) {
		const struct list_label *label = label_list_find(&list, name);

		used += (size_t)snprintf(values + used, sizeof(values) - used, "|%s",
					 label ? label->value : "");
	}
	label_list_free(&list);
	return values + 1;
}

static enum screen_verdict verdict(const char *cgroup, const char *command, u64 age)
{
	const struct judge *judge = workloads_judge(workloads);

	return judge->rule(judge->context, cgroup, command, age).verdict;
}

/* Byte by byte, since an answer may be cut anywhere. */
static int answer(enum pods_answer kind, const char *text)
{
	int ret = 0;

	pods_begin(pods, kind);
	for (text = quoted(text); !ret && *text; text++)
		ret = pods_feed(pods, text, 1, NULL);
	return ret ?: pods_end(pods, NULL);
}

static void add_pod(const char *metadata)
{
	char event[1024];

	snprintf(event, sizeof(event),
		 "{'type':'MODIFIED','object':{'metadata':{'uid':'" UID "','namespace':'shop',"
		 "'name':'p-node7','creationTimestamp':'2026-01-01T00:00:07Z',%s},'status':{"
		 "'initContainerStatuses':[{'name':'app','containerID':'cri-o://" ID "'}]}}}",
		 metadata);
	assert_int_equal(answer(PODS_WATCH, event), 0);
}

static void cgroup_paths_name_their_workloads(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "/", "sh|||||" },
		{ "/system.slice/nginx.service/workers", "nginx|nginx.service||||" },
		{ "/user.slice/user@0.service/app.slice/a@1.service", "a|a@1.service||||" },
		{ "/docker/" ID2 "/system.slice/inner.service", "f123456789ab||" ID2 "|||" },
		{ "/system.slice/docker-" ID2 ".scope",
		  "f123456789ab|docker-" ID2 ".scope|" ID2 "|||" },
		{ "/libpod-conmon-" ID ".scope", "conmon|libpod-conmon-" ID ".scope||||" },
		{ "/" SLICE "/crio-conmon-" ID ".scope",
		  "conmon|crio-conmon-" ID ".scope||shop|cart-1|" },
		{ "/kubepods/burstable/pod" UID "/" ID,
		  "shop/app-server||" ID "|shop|cart-1|app-server" },
		{ "/../../" SLICE "/crio-" ID ".scope/container",
		  "shop/app-server|crio-" ID ".scope|" ID "|shop|cart-1|app-server" },
		{ "/containerd.service/" SLICE ":cri-containerd:" ID2,
		  "shop/cart-1|containerd.service|" ID2 "|shop|cart-1|" },
		/* kind, under cgroup v2 and v1. */
		{ "/system.slice/docker-" ID2 ".scope/kubelet.slice/kubelet-" SLICE
		  "/cri-containerd-" ID ".scope",
		  "shop/app-server|cri-containerd-" ID ".scope|" ID "|shop|cart-1|app-server" },
		{ "/docker/" ID2 "/docker/" ID2 "/kubelet" POD,
		  "shop/app-server||" ID "|shop|cart-1|app-server" },
		/* A pod of another cluster; and one that a pod has made up. */
		{ "/docker/" ID2 "/kubepods/pod" UID2 "/" ID2, "f123456789ab||" ID2 "|||" },
		{ "/kubepods/pod" UID "/" ID2 POD, "shop/cart-1||" ID2 "|shop|cart-1|" },
	};

	configure();
	assert_int_equal(files_make_folder("logs/pods/shop_cart-1_" UID), 0);
	write_file("logs/containers", "cart-1_shop_app-server-" ID ".log", "");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_string_equal(
			labels(cases[i][0],
			       "service systemd_unit container_id namespace pod container"),
			cases[i][1]);
}

static void a_log_name_that_was_cut_counts_if_enough_of_the_id_is_left(UNUSED void **state)
{
	for (int digits = 0; digits <= 64; digits++) {
		char name[NAME_MAX + 1], path[512];

		snprintf(name, sizeof(name), "%0*d_ns_%060d-%.*s.log", 186 - digits, 0, 1, digits,
			 ID);
		assert_int_equal(strlen(name), NAME_MAX);
		write_file("logs/containers", name, "");
		configure();
		assert_int_equal(strlen(labels(POD, "container")), digits >= 6 ? 60 : 0);
		assert_string_equal(labels("/kubepods/pod" UID "/" ID2, "container"), "");
		snprintf(path, sizeof(path), "logs/containers/%s", name);
		assert_int_equal(remove(path), 0);
	}
	write_file("logs/containers", "short_ns_app-0123456789.log", "");
	configure();
	assert_string_equal(labels(POD, "container"), "");
}

static void docker_and_podman_name_their_containers(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "'Name':'/db','Config':{'Env':['A=}]\\''],'Labels':null}", "db|db||" },
		{ "'Name':'/shop-web-2','Config':{'Labels':{'com.docker.compose.project':'shop',"
		  "'com.docker.compose.service':'web','com.docker.compose.oneoff':'False'}}",
		  "shop/web|shop-web-2|shop|web" },
		/* Only its image was built by Compose. */
		{ "'Name':'/trial','Config':{'Labels':{'com.docker.compose.project':'shop',"
		  "'com.docker.compose.service':'web'}}",
		  "trial|trial||" },
		{ "'Name':'/a_b.1.x','Config':{'Labels':{'com.docker.stack.namespace':'a',"
		  "'com.docker.swarm.service.name':'a_b'}}",
		  "a/b|a_b.1.x|a|b" },
		{ "'Name':7", "0123456789ab|||" },
		{ "'Name':'/cut", "0123456789ab|||" },
	};
	char text[512];

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		snprintf(text, sizeof(text), "{'ID':'" ID "',%s}\n", cases[i][0]);
		write_file("docker/containers/" ID, "config.v2.json", text);
		configure();
		assert_string_equal(
			labels("/docker/" ID, "service container compose_project compose_service"),
			cases[i][1]);
	}
	write_file("podman/vfs-containers", "containers.json",
		   "[{'id':'1','names':['other']}, {'id':'" ID2 "','names':['cache']}]");
	assert_string_equal(labels("/web.service/libpod-payload-" ID2, "service"), "cache");
}

#define OWNER(kind, name)                                                                          \
	"'ownerReferences':[{'kind':'X','name':'x'},{'controller':true,'kind':'" kind              \
	"','name':'" name "'}]"

static void pods_name_their_workloads(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ OWNER("ReplicaSet", "a-b-5d") ",'labels':{'pod-template-hash':'5d'}",
		  "Deployment|a-b" },
		{ OWNER("ReplicaSet", "a-5d") ",'labels':{'rollouts-pod-template-hash':'5d'}",
		  "Rollout|a" },
		{ OWNER("ReplicaSet", "a-5d"), "ReplicaSet|a-5d" },
		{ OWNER("ReplicaSet", "a5d") ",'labels':{'pod-template-hash':'5d'}",
		  "ReplicaSet|a5d" },
		{ OWNER("StatefulSet", "db-1"), "StatefulSet|db-1" },
		{ OWNER("DaemonSet", "logs"), "DaemonSet|logs" },
		{ OWNER("Job", "backup-29453760"), "CronJob|backup" },
		{ OWNER("Job", "backup-20260101"), "Job|backup-20260101" },
		{ OWNER("Node", "node7"), "Pod|p" },
		{ "'labels':7", "Pod|p-node7" },
	};

	configure(KUBERNETES, "pod_labels=a.io/b");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		add_pod(cases[i][0]);
		assert_string_equal(labels(POD, "workload_kind workload"), cases[i][1]);
	}
	add_pod(OWNER("DaemonSet",
		      "d") ",'labels':{'a.io/b':'c','spec':'x'},'annotations':{'n':'\\u0000',"
			   "'kubernetes.io/config.mirror':'0123456789abcdef0123456789abcdef'}");
	assert_string_equal(labels(POD, "service pod label_a_io_b"), "shop/app|p-node7|c");
	assert_string_equal(labels("/kubepods/pod0123456789abcdef0123456789abcdef/" ID2, "service"),
			    "shop/d");
}

#define LIST(items)                                                                                \
	"{'kind':'PodList','metadata':{'resourceVersion':'7','x':{}},'items':[" items "]}"
#define ITEM(uid)                                                                                  \
	"{'metadata':{'uid':'" uid "','name':'n','resourceVersion':'3'},'spec':{'a':[{}]}}"

static void answers_keep_the_pods_and_the_version(UNUSED void **state)
{
	configure(KUBERNETES);
	assert_int_equal(answer(PODS_LIST, LIST(ITEM(UID) ",\n" ITEM(UID2))), 0);
	assert_int_equal(pods_count(pods), 2);
	assert_string_equal(pods_version(pods), "7");
	assert_int_equal(answer(PODS_LIST, "{'kind':'PodList','items':[" ITEM(UID2)), -EBADMSG);
	assert_int_equal(answer(PODS_LIST, "<html>"), -EBADMSG);
	assert_int_equal(answer(PODS_WATCH, "<html>"), -EBADMSG);
	assert_int_equal(pods_count(pods), 2);

	assert_int_equal(answer(PODS_LIST, LIST(ITEM(UID2))), 0);
	assert_int_equal(pods_count(pods), 1);
	assert_string_equal(labels(POD, "pod"), "n");
	pods_expire(pods, UINT64_MAX);
	assert_string_equal(labels(POD, "pod"), "");

	assert_int_equal(
		answer(PODS_WATCH,
		       "{'type':'BOOKMARK','object':{'metadata':{'resourceVersion':'9'}}}"),
		0);
	assert_string_equal(pods_version(pods), "9");
	assert_int_equal(answer(PODS_WATCH, "{'type':'ERROR','object':{'code':410}}"), -ESTALE);
	assert_int_equal(answer(PODS_WATCH, "{'type':'ERROR','object':{'code':500}}"), -EIO);
}

static void feed(const char *text, size_t times)
{
	text = quoted(text);
	while (times--)
		assert_int_equal(pods_feed(pods, text, strlen(text), NULL), 0);
}

static void a_huge_pod_and_too_many_cost_only_their_own_labels(UNUSED void **state)
{
	char event[128];

	configure(KUBERNETES);
	pods_begin(pods, PODS_WATCH);
	feed("{'type':'ADDED','object':{'metadata':{'uid':'" UID2 "','name':'huge','x':'", 1);
	feed("}", JSON_STREAM_LIMIT);
	feed("'}}}{'type':'ADDED','object':{'metadata':{'uid':'" UID
	     "','name':'n','managedFields': [",
	     1);
	feed("{},", JSON_STREAM_LIMIT);
	feed("{}]}}}", 1);
	assert_int_equal(pods_count(pods), 1);
	for (int i = 0; i < MAX_PODS + 10; i++) {
		snprintf(event, sizeof(event),
			 "{'type':'ADDED','object':{'metadata':{'uid':'%d'}}}", i);
		feed(event, 1);
	}
	assert_int_equal(pods_count(pods), MAX_PODS);
	assert_string_equal(labels(POD, "pod"), "n");
}

static void rules_rewrite_labels_in_their_order(UNUSED void **state)
{
	configure("label.zone=b", "rule.1=drop comm=x",
		  "rule.2=set team=$2.$1$$ if service=(.*)-(.*) zone=b",
		  "rule.3=set service=${team}@${host}", "rule.4=rename systemd_unit unit",
		  "rule.5=set cgroup=", "rule.6=set service= if unit=none.*", "rule.1=");
	assert_null(workloads_judge(workloads));
	assert_string_equal(labels("/a-b.service", "service team systemd_unit unit cgroup"),
			    "b.a$@h|b.a$||a-b.service|");
	assert_string_equal(labels("/a.service", "service team"), "a|");
	assert_string_equal(labels("/none.service", "service"), "unknown");
}

static void rules_keep_and_drop_by_whole_values(UNUSED void **state)
{
	configure("rule.a=keep service=a|ab|c.*",
		  "rule.b=drop service=c.* systemd_unit!=cron.service");
	assert_int_equal(verdict("/ab.service", NULL, 0), VERDICT_KEEP);
	assert_int_equal(verdict("/abc.service", NULL, 0), VERDICT_DROP);
	assert_int_equal(verdict("/cron.service", NULL, 0), VERDICT_KEEP);
	assert_int_equal(verdict("/cups.service", NULL, 0), VERDICT_DROP);
	assert_int_equal(verdict("/", NULL, 0), VERDICT_BY_COMMAND);
	assert_int_equal(verdict("/", "a", 0), VERDICT_KEEP);
	assert_int_equal(verdict("/", "b", 0), VERDICT_DROP);

	configure("rule.a=set tool=yes if comm=gdb systemd_unit=ssh.*", "rule.b=drop tool=yes");
	assert_int_equal(verdict("/web.service", NULL, 0), VERDICT_KEEP);
	assert_int_equal(verdict("/ssh.service", NULL, 0), VERDICT_BY_COMMAND);
	assert_int_equal(verdict("/ssh.service", "gdb", 0), VERDICT_DROP);
	assert_int_equal(verdict("/ssh.service", "ls", 0), VERDICT_KEEP);
}

static void a_new_pod_waits_for_the_api_server_unless_that_is_down(UNUSED void **state)
{
	configure(KUBERNETES, "rule.a=keep workload=p-.*", "rule.b=drop namespace=bank");
	assert_int_equal(verdict(POD, NULL, 0), VERDICT_UNDECIDED);
	assert_int_equal(verdict(POD, NULL, OLD), VERDICT_DROP);
	workloads_follow(workloads, pods, WATCH_STARTING);
	assert_int_equal(verdict(POD, NULL, OLD), VERDICT_UNDECIDED);
	workloads_follow(workloads, pods, WATCH_DOWN);
	assert_int_equal(verdict(POD, NULL, OLD), VERDICT_KEEP);
	assert_int_equal(verdict("/cron.service", NULL, OLD), VERDICT_DROP);
	write_file("logs/containers", "p_bank_c-" ID2 ".log", "");
	assert_int_equal(verdict("/kubepods/pod" UID2 "/" ID2, NULL, 0), VERDICT_DROP);

	workloads_follow(workloads, pods, WATCH_UP);
	write_file("logs/containers", "p_shop_c-" ID ".log", "");
	assert_int_equal(verdict(POD, NULL, 0), VERDICT_UNDECIDED);
	assert_int_equal(verdict(POD, NULL, OLD), VERDICT_KEEP);

	add_pod("'annotations':{'ktally/profile':'true'}");
	assert_int_equal(verdict(POD, NULL, 0), VERDICT_KEEP);
	add_pod("'annotations':{'ktally/profile':'False'}");
	assert_int_equal(verdict(POD, NULL, 0), VERDICT_DROP);
	assert_int_equal(verdict("/" SLICE "/crio-conmon-" ID ".scope", NULL, 0), VERDICT_DROP);
	assert_int_equal(verdict(POD "/kubepods/pod" UID2 "/" ID2, NULL, 0), VERDICT_DROP);
}

static void bad_settings_say_what_is_wrong(UNUSED void **state)
{
	static const char *const cases[][2] = {
		{ "rule.a=skip pod=x", "starts with keep, drop, set or rename" },
		{ "rule.a=drop", "give a condition" },
		{ "rule.a=drop pod = x", "a condition has no spaces" },
		{ "rule.a=drop pod=~x", "single =" },
		{ "rule.a=drop pod=\"x\"", "no quotes" },
		{ "rule.a=drop pod=\\d+", "[0-9]" },
		{ "rule.a=drop pod=(", "not a regular expression" },
		{ "rule.a=drop pods=x", "rule.a: no workload has the label 'pods'" },
		{ "rule.a=drop workload=x", "the keys kubernetes and pod_labels" },
		{ "rule.a=set a=${b}", "the label 'b'" },
		{ "rule.a=set a=$pod", "write ${LABEL}" },
		{ "rule.a=set a=$2 if pod=(x)", "no group for $2" },
		{ "rule.a=set a=b if", "expected 'set LABEL=VALUE'" },
		{ "rule.a=set pid=1", "no rule can write pid" },
		{ "rule.a=rename pod", "expected 'rename OLD NEW'" },
		{ "rule.a=rename pod a.b", "letters, digits and _" },
		{ "rule.=drop pod=x", "a rule's name" },
		{ "pod_labels=app", "set kubernetes=1" },
		{ "pod_labels=a.b,a-b", "would both be label_a_b" },
		{ "pod_labels=a,b,c,d,e,f,g,h,i", "more than 8" },
		{ "kubernetes=1", "set kubernetes_url" },
	};
	struct agent_config config;
	struct ktally_error err;

	unsetenv("KUBERNETES_SERVICE_HOST");
	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(load((const char *const[]){ cases[i][0], NULL }, &config, &err),
				 -EINVAL);
		if (!strstr(err.message, cases[i][1]))
			fail_msg("%s: %s", cases[i][0], err.message);
	}
	setenv("KUBERNETES_SERVICE_HOST", "::1", 1);
	setenv("KUBERNETES_SERVICE_PORT", "1", 1);
	assert_int_equal(load((const char *const[]){ "kubernetes=1", NULL }, &config, NULL), 0);
	assert_string_equal(config.labels.kubernetes.url, "https://[::1]:1");
}

static void a_controller_of_cgroup_v1_is_chosen_if_there_is_one(UNUSED void **state)
{
	static const struct {
		const char *own;
		enum v1_controller controller;
		int status;
	} cases[] = {
		{ "0::/a:pids:/\n", V1_NONE, 0 },
		{ "3:memory:/\n2:pids:/\n1:name=systemd:/\n0::/\n", V1_PIDS, 0 },
		{ "2:cpuset:/\n1:cpu,cpuacct:/a", V1_CPUACCT, 0 },
		{ "2:name=pids:/\n1:name=systemd:/\n", V1_NONE, -ENOENT },
		{ "", V1_NONE, -ENOENT },
	};
	enum v1_controller controller;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_int_equal(cgroups_choose_v1(cases[i].own, &controller, NULL),
				 cases[i].status);
		assert_int_equal(controller, cases[i].controller);
	}
}

#define IN_FOLDER(test) cmocka_unit_test_setup_teardown(test, enter_folder, leave_folder)

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_FOLDER(cgroup_paths_name_their_workloads),
		IN_FOLDER(a_log_name_that_was_cut_counts_if_enough_of_the_id_is_left),
		IN_FOLDER(docker_and_podman_name_their_containers),
		IN_FOLDER(pods_name_their_workloads),
		IN_FOLDER(answers_keep_the_pods_and_the_version),
		IN_FOLDER(a_huge_pod_and_too_many_cost_only_their_own_labels),
		IN_FOLDER(rules_rewrite_labels_in_their_order),
		IN_FOLDER(rules_keep_and_drop_by_whole_values),
		IN_FOLDER(a_new_pod_waits_for_the_api_server_unless_that_is_down),
		IN_FOLDER(bad_settings_say_what_is_wrong),
		cmocka_unit_test(a_controller_of_cgroup_v1_is_chosen_if_there_is_one),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
