"""Every bound on a size, a count or a wait.

One that a user would look up has a row in docs/limits.md. Any other has a comment on its line,
which says what it bounds or what happens past it. A test demands one or the other, and not both.

What a format fixes, such as a host name's length, and a batch that only sets a pace, stand beside
their code.
"""

KIB = 1024
MIB = 1024 * KIB

# Names
APP_NAME_CHARS = 63
TYPE_NAME_CHARS = 100
AGENT_NAME_BYTES = 512
KEY_CHARS = 256

# Values and the log
INLINE_BYTES = 64 * KIB
VALUE_BYTES = 64 * MIB
JSON_VALUES = 4_000_000
FRAME_BYTES = 512 * KIB  # A frame of a log, or a chunk of a blob. More goes in the next.
MESSAGE_BYTES = 8 * MIB
ERROR_CHARS = 8000
ARGUMENT_FAULTS = 10  # Those that an error about a call's arguments lists.
NOTE_CHARS = 8000
NOTES_AT_ONCE = 1000
LAST_INSTANT = 253_370_764_800_000_000  # The start of the year 9999. Times must be earlier.
PAGE_ITEMS = 1000
PAGE_BYTES = 1 * MIB
RECENT_INVOCATIONS = 20  # Those that come with an agent's details.
LAST_INDEX = 2**62  # The highest index in a log that a request may name.
MILESTONES = 100
TIMELINE_ROWS = 100
TIMELINE_CHARS = 300

# The cluster's health
PULSE_SECONDS = 5  # Between a replica's reports of its health.
PULSE_SILENCE_SECONDS = 16
PULSE_HISTORY_SECONDS = 600
PULSE_REPLICAS = 500
REPLICA_NAME_CHARS = 100  # The id in a pulse. With a longer one the pulse is not valid.

# Apps
MANIFEST_BYTES = 1 * MIB
YAML_NODES = 100_000
YAML_NODE_CHARS = 32  # Each so many of a text count as one more of YAML_NODES.
YAML_DEPTH = 32
BUNDLE_BYTES = 64 * MIB
BUNDLE_FILES = 5000
BUNDLE_ZIP_ENTRIES = 60_000  # Counted before the zip is opened. With more it is refused.
FILE_NAME_BYTES = 255
PATH_BYTES = 4096
QUOTED_CHARS = 1000  # Of someone's text that a message repeats. The rest is cut.
REPORTED_FAULTS = 50
SURVEY_STEPS = 200_000

# Rules
RULE_ID_CHARS = 100
RULE_CHARS = 20_000
RULE_DEPTH = 50
RULE_STEPS = 500_000
RULE_WAIT_DAYS = 365
COMPILED_RULES = 10_000  # A cache of compiled conditions.
UNROLLED_NODES = 400  # A loop over a constant list is written out if it takes no more.
INDEX_ALTERNATIVES = 32  # Past it the index knows less of a rule, which is tried more often.
INDEX_DEPTH = 4  # The tests by which the index may rule a rule out. It keeps the cheapest.
PATTERN_BYTES = 8 * MIB
COMPUTED_PATTERN_BYTES = 256 * KIB
PATTERN_SET_BYTES = 16 * MIB  # For trying all patterns in one pass. Past it, none is ruled out.
PATTERN_SET_CHARS = 64 * KIB  # A longer text skips that pass, and no pattern is ruled out.

# One agent
QUEUED_INVOCATIONS = 1000
OPEN_CALLS = 10_000
RUNNING_TOOLS = 128
PRIVATE_CALLS_OF_AGENT = 16
CRASHES = 3
CYCLE_AGENTS = 1000
KEY_DAYS = 7
SCHEDULES = 1000
PROMISES = 100_000
CARDS = 100
REPORTS_AT_ONCE = 10_000
SNAPSHOT_ENTRIES = 1000  # Between an agent's snapshots, by default.
FILES_BYTES = 256 * MIB
AGENT_PATH_CHARS = 700
FILES_COUNT = 20_000

# HTTP from agents, and secrets
HTTP_SECONDS = 3600
HTTP_URL_CHARS = 32 * KIB
HTTP_REQUESTS_OF_AGENT = 100
HTTP_REQUESTS_OF_EXECUTOR = 1000
SECRET_NAME_CHARS = 128
SECRET_BYTES = 64 * KIB
SECRET_HOSTS = 100

# What is read of one call for its commands, paths and hosts
SHELL_CHARS = 1 * MIB
PLAIN_SHELL_CHARS = 4 * KIB  # A longer command skips the fast path, and gets the full parser.
REMEMBERED_COMMANDS = 1000
REMEMBERED_COMMAND_CHARS = 500  # A longer command, or tool's name, is read anew each time.
REMEMBERED_COMMAND_STEPS = 64  # So is a command that took more steps.
SHELL_STEPS = 25_000
SHELL_STEP_CHARS = 256  # So many count as one of SHELL_STEPS.
SHELL_DEPTH = 40
SHELL_STATES = 64
SHELL_ROUNDS = 4
SHELL_VARIABLES = 64
SHELL_BRACE_WORDS = 256
ARGUMENT_VALUES = 200_000

# Redaction
REDACTION_BYTES = 64 * MIB
REDACTION_WINDOW_BYTES = 4 * MIB  # A longer text is searched a window at a time.
REDACTION_VALUE_BYTES = 128 * KIB
REDACTION_BEHIND_BYTES = 16 * KIB  # What is searched again of the window before.
REDACTION_DEPTH = 8
JUDGED_BYTES = 256
ANNOUNCEMENT_BYTES = 256  # What the search of a block takes in of the next.
REMEMBERED_FIELD_NAMES = 4096  # A cache of what a name says about its value.
REMEMBERED_ESCAPES = 256  # A cache of what a run of escapes stands for.
COOKIES = 50
COOKIE_CHARS = 256
REDACTION_PATTERNS = 100
REDACTION_PATTERN_CHARS = 1000
REDACTION_KIND_CHARS = 40  # A placeholder's kind. A pattern with a longer name is refused.
FAR_MATCHES = 100
PATTERN_REACH_BYTES = 2 * KIB
CUT_MARGIN_CHARS = 256
SHORTEST_STORED_SECRET_CHARS = 6
REDACTED_SECRET_VERSIONS = 64
REDACTION_POLL_SECONDS = 2  # Between looks for new patterns and secrets, for a service's log.
SECRET_FRESH_SECONDS = 0.05  # How old a list of secrets may be. Storing one waits this out.
SCREENED_AT_ONCE_CHARS = 32 * KIB  # More text is screened in a thread.

# The policy
POLICY_FRESH_SECONDS = 0.25  # How old a service's copy may be. A change waits this out.
POLICY_MARGIN_SECONDS = 0.02  # Added to that wait, and to the one after storing a secret.
POLICY_POLL_SECONDS = 2  # Between looks for changes while no call asks for the policy.
POLICY_CHANGE_BYTES = 4 * MIB
POLICY_NAME_CHARS = 1000
POLICY_NOTE_CHARS = 1000
SAFE_TOOLS = 1000

# Workers
WORKER_MEMORY_BYTES = 1024 * MIB
WORKER_MESSAGE_BYTES = 300 * MIB  # To or from a worker. A longer one is not read.
WORKER_OUTPUT_BYTES = 2000  # The end of a worker's raw output, which is logged if it dies.
WORKER_OPEN_FILES = 1024
REMEMBERED_MODULES = 1024  # A cache of which modules may be the app's.
WORKER_WALLETS = 64  # A worker's cache of wallets.
WORKER_START_SECONDS = 60
WORKER_IDLE_SECONDS = 60  # Then an unused worker is ended.
TURN_SECONDS = 10
TOOL_SECONDS = 900
TOOL_THREADS = 64
SLOW_TURN_SECONDS = 0.1  # A turn that computes for longer counts towards HOGGING_SECONDS.
HOGGING_SECONDS = 1

# One executor
LOADED_AGENTS = 5000
LOADS_AT_ONCE = 64  # Agents that are being loaded. Further ones wait.
TOOL_PLANS = 1024  # A cache of how each tool is to be run.
DEPLOYMENT_WALLETS = 1024  # Each deployment's cache of wallets.
JUST_READ_BYTES = 64 * MIB
TAIL_PAUSE_SECONDS = 0.1  # A reader that has caught up with the logs lets frames gather.
SHARED_WORKERS = 8
PRIVATE_WORKERS = 64
SPARE_WORKERS = 4
PRIVATE_CALLS = 64
AGENT_IDLE_SECONDS = 30
BACKLOG_BYTES = 64 * MIB
HANDOVER_SECONDS = 25
HANDOVER_MOST_SECONDS = 3600  # The most that may be set in the place of HANDOVER_SECONDS.
REQUESTS_IN_FLIGHT = 10_000

# PostgreSQL
DATABASE_CONNECTIONS = 4  # In one pool. Further queries wait.
DATABASE_CONNECT_SECONDS = 3  # Then the database counts as unavailable.
STATEMENT_SECONDS = 8
INDEX_WAIT_SECONDS = 5  # A query's wait for an index, or the record, to catch up.
INDEXED_TOOL_CHARS = 200  # A tool's name is cut to this in the index. The log has it whole.
IDLE_LOOK_SECONDS = 5  # The longest pause between a quiet service's looks for work.

# The archive and traces
SEGMENT_BYTES = 1 * MIB  # A segment of the archive ends with the frame that reaches this.
CACHED_SEGMENTS = 4  # Unpacked segments that a reader keeps.
SHORTEST_GRACE_SECONDS = 60  # The least that may be set for keeping a blob that nothing names.
WAITING_SPANS = 100_000
SPANS_AT_ONCE = 200  # In one request to the collector.
SPAN_EVENTS = 128
COLLECTOR_PAUSE_SECONDS = 60  # The longest Retry-After of a collector's that is honoured.

# Between services
OLDEST_NATS = (2, 12)  # A service refuses an older server.
STREAM_REPLICAS = 5  # The most copies of a stream that may be asked for.
REMEMBERED_DEPARTURES = 1000  # Executors that a roster knows to have gone. The oldest is forgotten.
REQUEST_SECONDS = 10  # The usual wait for an answer.
LONG_POLL_SECONDS = 20
UNAVAILABLE_SECONDS = 30  # How long a fault that may pass is waited out.
SLOW_REQUEST_SECONDS = 120

# Reading from NATS, which hangs up on a client for which 64 MiB are waiting
BATCHES_AT_ONCE = 64  # Further reads of a batch wait.
BATCHES_BYTES = 16 * MIB  # Shared by the batches on their way. Each asks for half of the rest.
SMALLEST_BATCH_BYTES = 64 * KIB  # What a batch may ask for, however little is left.
CHUNKS_AT_ONCE = 8  # Downloads from one object store. Further ones wait.
LEADER_READS_AT_ONCE = 32  # From one stream's leader. Further ones wait.
VALUES_AT_ONCE = 32  # Reads from one bucket. Further ones wait.

# The gateway and its clients
TOKEN_NAME_CHARS = 63
SHORTEST_KEY_CHARS = 32
GATEWAY_HEAD_BYTES = 64 * KIB
GATEWAY_CONNECTIONS = 10_000
ARRIVAL_SECONDS = 600
GATEWAY_REQUESTS = 10_000
GATEWAY_BODY_BYTES = 256 * MIB
DRAIN_SECONDS = 2  # What open requests get when the server stops.
KEEP_ALIVE_SECONDS = 75  # Then an idle connection is closed.
CLIENT_RETRY_SECONDS = 60
EVENT_SILENCE_SECONDS = 10  # Then a quiet stream of events gets a keep-alive.
WEBHOOK_BYTES = 1 * MIB
UPDATES_AT_ONCE = 4  # Agents that the CLI moves to a revision side by side.

# Signing in
SIGN_IN_HOURS = 12
SIGN_IN_LINK_SECONDS = 300
FAILED_SIGN_INS_A_MINUTE = 30
FAILED_SIGN_IN_ADDRESSES = 10_000  # Counted apart in a minute. Further ones share one count.
PEOPLE = 1000
PERSON_NAME_CHARS = 254
OIDC_SIGN_IN_SECONDS = 600
OIDC_ANSWER_SECONDS = 10
OIDC_DOCUMENT_BYTES = 1 * MIB
OIDC_DISCOVERY_SECONDS = 300  # How long the provider's metadata is kept.
OIDC_CLOCK_SKEW_SECONDS = 60

# Holds
HOLD_DAYS = 90
HOLDS_OF_CALL = 8
HOLD_BYTES = 1 * MIB
HOLD_NOTE_CHARS = 2000
HOLD_PREVIEW_CHARS = 100  # Of the arguments, in a list of holds.
HOLD_PROMPT_CHARS = 1000
RULING_SECONDS = 600
ANNOUNCE_SECONDS = 5
ANNOUNCE_PAUSE_SECONDS = 60  # The longest pause between attempts at the webhook.
ANNOUNCE_HOURS = 24
REVIEW_SECONDS = 60
REVIEW_BYTES = 16 * KIB
REVIEW_TOKENS = 8192

# Models
MODEL_TEXT_CHARS = 1_000_000
MODEL_TEXTS = 10_000
MODEL_REQUESTS = 32
MODEL_SECONDS = 60
MODEL_MARGIN_SECONDS = 0.5  # Added to a model's time, for its answer to arrive.
MODEL_RETRY_SECONDS = 600  # The longest pause between attempts to load a model.
WINDOW_TOKENS = 256  # A model reads a longer text a window at a time.
WINDOW_OVERLAP_TOKENS = 48  # What a window shares with the one before.
WINDOW_CHARS = 4000  # What is tokenized to fill one window.
NAMES_SECONDS = 5
NAMES_REST_SECONDS = 1  # The least time without the model, after it was late or failed.
NAMES_PIECE_CHARS = 16_000  # The CLI sends a longer text in pieces that overlap.
REMEMBERED_TEXTS = 20_000  # A cache of the names in texts.
REMEMBERED_TEXT_CHARS = 1000  # A longer text is not cached.

# The record's format
RECORD_BODY_BYTES = 4 * MIB
RECORD_DEPTH = 100
RECORD_LINE_CHARS = 32 * MIB
RECORD_SEGMENT_BYTES = 2 * MIB  # Then a local record, or a guard's journal, starts a new file.
CHECKPOINT_BYTES = 128 * KIB
VERIFY_WINDOW_ENTRIES = 4096  # Entries whose checks a verifier settles together.
TPM_SECONDS = 30
# The record service
RECORD_VALUE_CHARS = 128 * KIB
RECORD_FIELD_CHARS = 16 * KIB
RECORD_NAME_CHARS = 600
RECORD_POINTERS = 100
RECORD_KINDS = 100  # Kinds of placeholder that are listed for one text. It keeps them all.
RECORD_EVENT_BYTES = 3 * MIB
RECORD_SOURCE_ROTATIONS = 1000
RECORD_BATCH_ENTRIES = 1000
RECORD_INTAKE_BYTES = 512 * KIB  # About what is taken in, or sent up by a guard, in one round.
RECORD_BATCH_BYTES = 6 * MIB  # One stored batch of entries. A larger one is refused.
RECORD_LOOK_SECONDS = 1  # Between a busy record's looks for more.
RECORD_SEARCH_MILLISECONDS = 100
RECORD_SEARCH_ENTRIES = 5000
RECORD_TAKE_OVER_SECONDS = 3  # How long a replica stands by while the writer gets nowhere.
RECORD_CACHED_BATCHES = 4  # The batches that were read last.
RECORD_CACHED_PLACES = 20_000  # Caches of where batches end, and of entries' hashes.
RECORD_CACHED_TEXTS = 10_000  # Caches of short texts that need no redaction, and of agents' ids.
BUCKET_HISTORY = 1_000_000
AUDIT_GRACE_SECONDS = 300  # How long an event stays in its stream once it is in the record.

# Exports and backtests
CELL_CHARS = 16_000
BACKTESTS = 4
BACKTEST_IDLE_SECONDS = 30
BACKTEST_PAUSE_SECONDS = 600
BACKTEST_PAGE_SECONDS = 1  # Then the page ends, and the next goes on.
BACKTEST_PAGE_ENTRIES = 5000  # The same.
BACKTEST_OPEN_BYTES = 32 * MIB
BACKTEST_SESSIONS = 250_000
BACKTEST_REVISIONS = 50
BACKTEST_INTERVALS = 200
BACKTEST_BLIND_SPOTS = 200
BACKTEST_SHAPES = 1000  # A cache of the rules that read each set of hidden fields.
BACKTEST_PREVIEW_CHARS = 200  # Of the arguments of a call whose verdict changes.

# Investigators
WATCHED_SESSIONS = 1000
INVESTIGATED_ENTRIES = 100
INVESTIGATED_CHARS = 300  # Each text that an investigator is shown is cut to this.
INVESTIGATED_PAYLOAD_CHARS = 4000  # Or to this, if it may read payloads.
INVESTIGATED_BYTES = 64 * KIB
INVESTIGATION_SECONDS = 120
INVESTIGATIONS_PER_DAY = 10_000
FLAGS = 3  # Of one investigation. Further ones are dropped.
PROPOSED_RULE_CHARS = 2000
PROPOSAL_BACKTEST_DAYS = 7  # How far back a proposed rule is tried.
PROPOSAL_BACKTEST_SECONDS = 60
PROPOSAL_CHANGES = 20  # Changed calls that a proposal keeps as examples.

# The MCP path and the provider proxies
MCP_MESSAGE_BYTES = 64 * MIB
MCP_BATCH_MESSAGES = 100
MCP_OPEN_REQUESTS = 10_000
MCP_SESSIONS = 1000
MCP_TASKS = 10_000
MCP_TOOLS = 10_000
MCP_ORDER_SECONDS = 0.1  # Then later messages may pass one that is still being handled.
MCP_HOLD_SECONDS = 3600
MCP_REDIRECTS = 3
MCP_START_SECONDS = 120
MCP_RETURN_SECONDS = 2
MCP_STOP_SECONDS = 2  # What a server gets at each step of being stopped.
MCP_FINISH_SECONDS = 10  # What messages under way get once their sender has gone.
OAUTH_DOCUMENT_BYTES = 1 * MIB
OAUTH_SIGN_INS = 100  # Those under way for one server. The oldest is forgotten.
LOOPBACK_CONNECTIONS = 1000
UPSTREAM_CONNECT_SECONDS = 30
UPSTREAM_IDLE_SECONDS = 4  # Then a connection that was kept for reuse is closed.
UPSTREAM_IDLE_CONNECTIONS = 16  # Kept for reuse. Further ones are closed.
UPSTREAM_HEAD_BYTES = 1 * MIB  # An answer's headers. Past it the request gets an error.
PROXY_COPY_BYTES = 64 * MIB
PROXY_EXCHANGES = 64  # Earlier requests that an entry may point to, and so not repeat.
PROXY_REPEATED_BYTES = 200  # A repeat that is no longer is written out again.
PROXY_TOOL_USES = 1000  # Those that wait to be matched with a result. The oldest is forgotten.
PROXY_QUEUED_BYTES = 256 * MIB

# The shell jail
JAIL_POLICY_MILLISECONDS = 250
JAIL_POLICY_ENTRIES = 200
JAIL_FROZEN_ENTRIES = 500
JAIL_CONFIG_BYTES = 1 * MIB
JAIL_GIT_CONFIGS = 64
JAIL_NOTES = 20
JAIL_WORDS_BYTES = 8 * KIB  # What is read of a command line, to explain its failure.
JAIL_SHOWN_WORD_CHARS = 256  # Of each word in the copy of a command for the client's own rules.
JAIL_CONNECTIONS = 256
JAIL_CONNECT_SECONDS = 30
JAIL_REQUEST_BYTES = 64 * KIB  # The head of a request to the jail's proxy. More is refused.

# The VM sandbox
SANDBOX_FILES = 20
SANDBOX_FILE_BYTES = 100_000_000
SANDBOX_FILES_BYTES = 500_000_000
SANDBOX_MEMORY_BYTES = 1024 * MIB
SANDBOX_DISK_BYTES = 2048 * MIB
SANDBOX_COMMAND_CHARS = 30_000
SANDBOX_OUTPUT_BYTES = 256 * KIB
SANDBOX_READ_BYTES = 1 * MIB
SANDBOX_RUN_SECONDS = 600
SANDBOX_ANSWER_SECONDS = 60  # Past a request's own time. Then the sandbox counts as lost.
SANDBOX_BOOT_SECONDS = 300
SANDBOX_KVM_PROBE_SECONDS = 10  # A guest that takes longer with KVM gets an emulated CPU.
SANDBOX_IDLE_SECONDS = 900
SANDBOX_LIFE_SECONDS = 14_400
SANDBOX_CONNECTIONS = 16
SANDBOXES = 8
SANDBOXES_OF_OWNER = 4

# Backups
STANDSTILL_SECONDS = 1  # The longest that a backup may pause a service at a time.
CUT_SECONDS = 60
STALL_SECONDS = 600
UNPACK_SECONDS = 3600  # A restore's wait for NATS to unpack a stream, or to copy it.
BACKUP_RECORD_BYTES = 16 * MIB  # A larger record in a backup is taken for damage.

# The guard
HOOK_PAYLOAD_BYTES = 64 * MIB
HOOK_PAYLOAD_DEPTH = 100
HOOK_INTEGER_DIGITS = 300  # An integer this long is read as a float.
HOOK_HOLD_SECONDS = 35
HOOK_DECISION_SECONDS = 42
HOOK_TIMEOUT_SECONDS = 45  # What a client is told to allow a hook, which answers sooner.
GUARD_SILENCE_SECONDS = 3
GUARD_LIGHT_BYTES = 32 * KIB  # More is worked on in a thread, and is not unwrapped from the jail.
GUARD_DAEMON_BYTES = 4 * MIB
GUARD_FRAME_BYTES = 32 * MIB  # The daemon hangs up on a larger request.
GUARD_TWIN_SECONDS = 5  # Within it, the same call by a second route is taken for the first.
GUARD_PROMPT_SECONDS = 600  # How long a hook's decision waits for its call on the MCP path.
GUARD_RECENT_CALLS = 4096  # The guard's caches of calls and sessions.
GUARD_LIKE_CALLS = 8  # Decisions on like calls that are kept for their results.
GUARD_SESSION_CHARS = 128  # A session's longer id is replaced by its digest.
GUARD_LABEL_DAYS = 90
GUARD_BATCH_EVENTS = 256  # Events that are written, or sent up, together.
GUARD_EVENT_BRACKETS = 500  # An event with more is cut to RECORD_DEPTH before it is queued.
SETTINGS_BYTES = 64 * MIB
COMMENTED_SETTINGS_CHARS = 256 * KIB

# Machines
INVITATION_SECONDS = 86_400  # The life of an enrolment token, by default.
INVITATION_MOST_SECONDS = 30 * 86_400
AUTHORITIES_BYTES = 4 * MIB
RELAY_POLL_SECONDS = 0.1  # Between a gateway's looks for changes that guards wait for.
MACHINE_LOCKDOWNS = 10_000
LOCKDOWN_BYTES = 8 * KIB  # A lockdown that a guard sends up. A larger one is refused.
MACHINE_SILENCE_SECONDS = 180
REPORT_SECONDS = 60  # Between a machine's reports while nothing changes.
REPORT_BYTES = 512 * KIB
REPORT_FINDINGS = 200
REPORT_TEXT_CHARS = 500  # Each text in a report is cut to this.
UPLINK_RETRY_SECONDS = 5  # The longest pause between attempts to reach the gateway.
FOLLOWER_SECONDS = 5
SPOOL_BYTES = 512 * MIB
SPOOL_RESERVE_BYTES = 64 * MIB
SPOOL_KEPT_ENTRIES = 10_000  # Entries that stay on the machine after they were sent.
SCAN_SECONDS = 300  # Between scans of clients' settings.
SCAN_FILE_BYTES = 16 * MIB
SCAN_PROJECTS = 50
QUIET_LOOK_SECONDS = 10  # Between looks for tools that ran while their hooks were quiet.
QUIET_SLACK_SECONDS = 5  # How far from a tool's run its hook's report may be.
QUIET_REMEMBERED = 10_000  # Runs and reports that are kept to be matched. Older ones are forgotten.
QUIET_DAYS = 7  # How long a client stays marked after the last such tool.
TRANSCRIPT_BYTES = 8 * MIB

# perdure.testing
TEST_CLOCK_JUMPS = 10_000

# The mission's page
MISSION_PAUSE_SECONDS = 3600
MISSION_REST_SECONDS = 10
MISSION_RUNS = 20
MISSION_RUN_BYTES = 1 * MIB
MISSION_WATCHERS = 500
MISSION_CONNECTIONS = 900
MISSION_KEY_SECONDS = 86_400

# perdure chaos
CHAOS_SCRIPT_BYTES = 1 * MIB
CHAOS_FAULTS = 100_000  # The most that one run may be asked for.
CHAOS_HEAL_SECONDS = 120
CHAOS_REBUILD_SECONDS = 900  # Each wait for the index or the record, when a run is checked.
CHAOS_DISK_BYTES = 2048 * MIB  # The size of the disk that a fault fills.
CHAOS_SHOWN_VIOLATIONS = 10  # Of each check, in the report. The rest are counted.

# The local stack
HOME_PATH_BYTES = 900
LOCAL_EXECUTORS = 64
PROCESS_START_SECONDS = 120
PROCESS_STOP_SECONDS = 10  # Then a process that was asked to stop is killed.
FAILED_STARTS = 3  # In a row, of a process of a stack that is coming up. Then it gives up.
RESTART_WAIT_SECONDS = 5  # The longest pause between attempts to start.
STEADY_SECONDS = 2  # A process that ends sooner has failed to start.
LOG_FILE_BYTES = 16 * MIB
DOWNLOAD_SECONDS = 900
