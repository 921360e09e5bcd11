package v1alpha1

// ShardLabel gives an Experiment or an AutoPromotion to the controller that was started with this --shard.
// Those without it belong to the controller that was started with none.
const ShardLabel = "gavel.dev/shard"
