#ifndef VRAMTRACE_FRAMEWORKS_KNOWN_TRAINER_H
#define VRAMTRACE_FRAMEWORKS_KNOWN_TRAINER_H

/* TRL's configs derive from TrainingArguments, so both name these settings alike. */
/* clang-format off */
#define ARGUMENTS_FILE "/transformers/training_args.py"
#define LIGER {.keyword = {"use_liger_kernel", "True"}, "liger-kernel", ARGUMENTS_FILE, "use_liger_kernel", \
               .is_opaque = true}
#define TRAINER_SETTINGS \
    .calls = TEXTS("*TrainingArguments", "SFTConfig", "DPOConfig", "CPOConfig", "KTOConfig", "PPOConfig", \
                   "GRPOConfig", "RLOOConfig", "ORPOConfig", "GKDConfig", "RewardConfig"), \
    .parsers = TEXTS("HfArgumentParser", "TrlParser"), \
    .usual = TEXTS("per_device_train_batch_size", "num_train_epochs", "save_strategy", "logging_steps", \
                   "lr_scheduler_type"), \
    .batch = "per_device_train_batch_size", \
    .evaluation_batch = "per_device_eval_batch_size", \
    .default_batch = 8, \
    .accumulation = "gradient_accumulation_steps", \
    .checkpointing = "gradient_checkpointing=True and gradient_checkpointing_kwargs={\"use_reentrant\": False} " \
                     "(from Transformers 5.23, activation_checkpointing and its _kwargs)", \
    .bfloat16 = {"bf16", "True"}, \
    .float16 = {"fp16", "True"}, \
    .fused_adam = {"optim", "\"adamw_torch_fused\""}, \
    .adafactor = {"optim", "\"adafactor\""}, \
    .eight_bit_adam = {"optim", "\"adamw_bnb_8bit\""}, \
    .sharding = TRAINER_SWITCHES({.keyword = {"fsdp", "True"}, .file = ARGUMENTS_FILE, .word = "fsdp=True"}, \
                                 {.keyword = {"fsdp", "\"full_shard auto_wrap\""}}), \
    .gathering = &(const struct gathering){TEXTS("*Trainer"), "compute_metrics", "preprocess_logits_for_metrics", \
                                           {"eval_accumulation_steps", "1"}}
/* clang-format on */

#endif
