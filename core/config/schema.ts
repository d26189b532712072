/**
 * The fields of `config.pbtxt`. No binary config is ever read or kept, so field numbers carry no meaning; the numbers of
 * enum values do, since a config may give one in place of a name.
 */
export const MODEL_CONFIG_SCHEMA = `
syntax = "proto3";

message ModelConfig {
  string name = 1;
  string platform = 2;
  string backend = 3;
  string runtime = 4;
  VersionPolicy version_policy = 5;
  int32 max_batch_size = 6;
  repeated Input input = 7;
  repeated Output output = 8;
  repeated BatchInput batch_input = 9;
  repeated BatchOutput batch_output = 10;
  Optimization optimization = 11;
  oneof scheduler {
    DynamicBatching dynamic_batching = 12;
    SequenceBatching sequence_batching = 13;
    EnsembleScheduling ensemble_scheduling = 14;
  }
  repeated InstanceGroup instance_group = 15;
  string default_model_filename = 16;
  map<string, string> cc_model_filenames = 17;
  map<string, string> metric_tags = 18;
  map<string, Parameter> parameters = 19;
  repeated Warmup model_warmup = 20;
  Operations model_operations = 21;
  TransactionPolicy model_transaction_policy = 22;
  RepositoryAgents model_repository_agents = 23;
  Switch response_cache = 24;
  Metrics model_metrics = 25;
}

enum DataType {
  TYPE_INVALID = 0; TYPE_BOOL = 1;
  TYPE_UINT8 = 2; TYPE_UINT16 = 3; TYPE_UINT32 = 4; TYPE_UINT64 = 5;
  TYPE_INT8 = 6; TYPE_INT16 = 7; TYPE_INT32 = 8; TYPE_INT64 = 9;
  TYPE_FP16 = 10; TYPE_FP32 = 11; TYPE_FP64 = 12; TYPE_STRING = 13; TYPE_BF16 = 14;
}

message Switch { bool enable = 1; }
message Parameter { string string_value = 1; }
message Reshape { repeated int64 shape = 1; }
message Operations { repeated string op_library_filename = 1; }
message TransactionPolicy { bool decoupled = 1; }

message Input {
  enum Format { FORMAT_NONE = 0; FORMAT_NHWC = 1; FORMAT_NCHW = 2; }
  string name = 1;
  DataType data_type = 2;
  repeated int64 dims = 3;
  Format format = 4;
  Reshape reshape = 5;
  bool optional = 6;
  bool allow_ragged_batch = 7;
  bool is_shape_tensor = 8;
  bool is_non_linear_format_io = 9;
}

message Output {
  string name = 1;
  DataType data_type = 2;
  repeated int64 dims = 3;
  Reshape reshape = 4;
  string label_filename = 5;
  bool is_shape_tensor = 6;
  bool is_non_linear_format_io = 7;
}

message VersionPolicy {
  message Latest { uint32 num_versions = 1; }
  message All {}
  message Specific { repeated int64 versions = 1; }
  oneof policy { Latest latest = 1; All all = 2; Specific specific = 3; }
}

message InstanceGroup {
  enum Kind { KIND_AUTO = 0; KIND_GPU = 1; KIND_CPU = 2; KIND_MODEL = 3; }
  message RateLimiter {
    message Resource { string name = 1; bool global = 2; uint32 count = 3; }
    repeated Resource resources = 1;
    uint32 priority = 2;
  }
  message SecondaryDevice {
    enum DeviceKind { KIND_NVDLA = 0; }
    DeviceKind kind = 1;
    int64 device_id = 2;
  }
  string name = 1;
  Kind kind = 2;
  int32 count = 3;
  repeated int32 gpus = 4;
  repeated string profile = 5;
  bool passive = 6;
  string host_policy = 7;
  RateLimiter rate_limiter = 8;
  repeated SecondaryDevice secondary_devices = 9;
}

message QueuePolicy {
  enum TimeoutAction { REJECT = 0; DELAY = 1; }
  TimeoutAction timeout_action = 1;
  uint64 default_timeout_microseconds = 2;
  bool allow_timeout_override = 3;
  uint32 max_queue_size = 4;
}

message DynamicBatching {
  repeated int32 preferred_batch_size = 1;
  uint64 max_queue_delay_microseconds = 2;
  bool preserve_ordering = 3;
  uint64 priority_levels = 4;
  uint64 default_priority_level = 5;
  QueuePolicy default_queue_policy = 6;
  map<uint64, QueuePolicy> priority_queue_policy = 7;
}

message EnsembleScheduling {
  message Step {
    string model_name = 1;
    int64 model_version = 2;
    map<string, string> input_map = 3;
    map<string, string> output_map = 4;
    string model_namespace = 5;
  }
  repeated Step step = 1;
  uint32 max_inflight_requests = 2;
}

message SequenceBatching {
  message Direct { uint64 max_queue_delay_microseconds = 1; float minimum_slot_utilization = 2; }
  message Oldest {
    int32 max_candidate_sequences = 1;
    repeated int32 preferred_batch_size = 2;
    uint64 max_queue_delay_microseconds = 3;
    bool preserve_ordering = 4;
  }
  message Control {
    enum Kind {
      CONTROL_SEQUENCE_START = 0; CONTROL_SEQUENCE_READY = 1; CONTROL_SEQUENCE_END = 2; CONTROL_SEQUENCE_CORRID = 3;
    }
    Kind kind = 1;
    repeated int32 int32_false_true = 2;
    repeated float fp32_false_true = 3;
    repeated bool bool_false_true = 4;
    DataType data_type = 5;
  }
  message ControlInput { string name = 1; repeated Control control = 2; }
  message InitialState {
    string name = 1;
    DataType data_type = 2;
    repeated int64 dims = 3;
    oneof source { bool zero_data = 4; string data_file = 5; }
  }
  message State {
    string input_name = 1;
    string output_name = 2;
    DataType data_type = 3;
    repeated int64 dims = 4;
    repeated InitialState initial_state = 5;
    bool use_same_buffer_for_input_output = 6;
    bool use_growable_memory = 7;
  }
  oneof strategy { Direct direct = 1; Oldest oldest = 2; }
  uint64 max_sequence_idle_microseconds = 3;
  repeated ControlInput control_input = 4;
  repeated State state = 5;
  bool iterative_sequence = 6;
}

message Warmup {
  message Sample {
    DataType data_type = 1;
    repeated int64 dims = 2;
    oneof source { bool zero_data = 3; bool random_data = 4; string input_data_file = 5; }
  }
  string name = 1;
  uint32 batch_size = 2;
  uint32 count = 3;
  map<string, Sample> inputs = 4;
}

message Optimization {
  enum Priority { PRIORITY_DEFAULT = 0; PRIORITY_MAX = 1; PRIORITY_MIN = 2; }
  message Graph { int32 level = 1; }
  message Accelerator { string name = 1; map<string, string> parameters = 2; }
  message Accelerators {
    repeated Accelerator gpu_execution_accelerator = 1;
    repeated Accelerator cpu_execution_accelerator = 2;
  }
  message Cuda {
    message Shape { repeated int64 dim = 1; }
    message LowerBound { int32 batch_size = 1; map<string, Shape> input = 2; }
    message GraphSpec { int32 batch_size = 1; map<string, Shape> input = 2; LowerBound graph_lower_bound = 3; }
    bool graphs = 1;
    bool busy_wait_events = 2;
    bool output_copy_stream = 3;
    repeated GraphSpec graph_spec = 4;
  }
  Graph graph = 1;
  Priority priority = 2;
  Cuda cuda = 3;
  Accelerators execution_accelerators = 4;
  Switch input_pinned_memory = 5;
  Switch output_pinned_memory = 6;
  uint32 gather_kernel_buffer_threshold = 7;
  bool eager_batching = 8;
}

message BatchInput {
  enum Kind {
    BATCH_ELEMENT_COUNT = 0; BATCH_ACCUMULATED_ELEMENT_COUNT = 1; BATCH_ACCUMULATED_ELEMENT_COUNT_WITH_ZERO = 2;
    BATCH_MAX_ELEMENT_COUNT_AS_SHAPE = 3; BATCH_ITEM_SHAPE = 4; BATCH_ITEM_SHAPE_FLATTEN = 5;
  }
  Kind kind = 1;
  repeated string target_name = 2;
  DataType data_type = 3;
  repeated string source_input = 4;
}

message BatchOutput {
  enum Kind { BATCH_SCATTER_WITH_INPUT_SHAPE = 0; }
  Kind kind = 1;
  repeated string target_name = 2;
  repeated string source_input = 3;
}

message RepositoryAgents {
  message Agent { string name = 1; map<string, string> parameters = 2; }
  repeated Agent agents = 1;
}

message Metrics {
  message Identifier { string family = 1; }
  message HistogramOptions { repeated double buckets = 1; }
  message MetricControl { Identifier metric_identifier = 1; HistogramOptions histogram_options = 2; }
  repeated MetricControl metric_control = 1;
}
`;
