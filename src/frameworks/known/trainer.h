#ifndef VRAMTRACE_FRAMEWORKS_KNOWN_TRAINER_H
#define VRAMTRACE_FRAMEWORKS_KNOWN_TRAINER_H

/* TRL's configs derive from TrainingArguments, so both name these settings alike. */
/* clang-format off */
#define TRAINER_SETTINGS                                \
    .batch = "per_device_train_batch_size",             \
    .evaluation_batch = "per_device_eval_batch_size",   \
    .accumulation = "gradient_accumulation_steps",      \
    .checkpointing = "gradient_checkpointing=True and " \
        "gradient_checkpointing_kwargs={\"use_reentrant\": False} " \
        "(from Transformers 5.23, activation_checkpointing and its _kwargs)", \
    .bfloat16 = "bf16=True",                            \
    .float16 = "fp16=True",                             \
    .lighter_optimizer = "optim=\"adafactor\" or \"adamw_bnb_8bit\""
/* clang-format on */

#endif
