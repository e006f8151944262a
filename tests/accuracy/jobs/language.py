"""Transformers' models, built from their configurations, and recurrent nets."""

import tempfile

import torch
import transformers as hf
from loop import main, tokens, train
from torch import nn


def build(config, dtype=torch.float32, auto=hf.AutoModelForCausalLM):
    with torch.device("cuda"):
        return auto.from_config(config, dtype=dtype)


def llama(layers=8):
    return hf.LlamaConfig(
        vocab_size=32000,
        hidden_size=2048,
        intermediate_size=5632,
        num_hidden_layers=layers,
        num_attention_heads=32,
        num_key_value_heads=4,
    )


def next_token(model, batch, length, padded=False):
    def loss_of(_):
        ids = tokens(batch, length)
        mask = (
            (torch.arange(length) < torch.linspace(length // 2, length, batch)[:, None]).long().cuda()
            if padded
            else None
        )
        return model(input_ids=ids, attention_mask=mask, labels=ids, use_cache=False).loss

    return loss_of


def gpt2_trainer():
    rows = [{"input_ids": ids, "labels": ids} for ids in torch.randint(50000, (48, 512))]
    with tempfile.TemporaryDirectory() as folder:
        options = hf.TrainingArguments(
            folder,
            per_device_train_batch_size=8,
            fp16=True,
            max_steps=6,
            report_to=[],
            save_strategy="no",
            disable_tqdm=True,
        )
        hf.Trainer(build(hf.GPT2Config()), options, train_dataset=rows).train()


def llama_padded():
    model = build(llama(), torch.bfloat16)
    train(model, next_token(model, 4, 1024, padded=True))


def llama_lora_checkpointed():
    import peft

    model = build(llama(22), torch.bfloat16)
    model.gradient_checkpointing_enable({"use_reentrant": False})
    model = peft.get_peft_model(model, peft.LoraConfig(r=16, target_modules="all-linear")).train()
    train(model, next_token(model, 4, 2048))


def llama_generate():
    model = build(llama(22), torch.bfloat16).eval()
    ids = tokens(32, 1024)
    model.generate(
        ids, attention_mask=torch.ones_like(ids), min_new_tokens=12, max_new_tokens=12, do_sample=True, pad_token_id=0
    )


def mixture_of_experts():
    config = hf.MixtralConfig(
        vocab_size=32000,
        hidden_size=1024,
        intermediate_size=2048,
        num_hidden_layers=4,
        num_attention_heads=16,
        num_key_value_heads=4,
        num_local_experts=8,
    )
    model = build(config, torch.bfloat16)
    train(model, next_token(model, 8, 1024))


def bert_varied_lengths():
    model = build(hf.BertConfig(), auto=hf.AutoModelForSequenceClassification)
    lengths = 180, 333, 97, 512, 260, 401
    train(
        model,
        lambda step: model(tokens(24, lengths[step], 30000), labels=torch.zeros(24).long().cuda()).loss,
        autocast=torch.bfloat16,
    )


def lstm_language_model():
    model = nn.ModuleList(
        [nn.Embedding(30000, 1024), nn.LSTM(1024, 1024, 3, dropout=0.2), nn.Linear(1024, 30000)]
    ).cuda()

    def loss_of(_):
        ids = tokens(200, 64, 30000)
        return nn.functional.cross_entropy(model[2](model[1](model[0](ids))[0]).flatten(0, 1), ids.flatten())

    train(model, loss_of)


def gpt2_compiled():
    model = build(hf.GPT2Config(n_layer=2))
    train(model, next_token(torch.compile(model), 8, 1024), autocast=torch.bfloat16)


def llama_ddp_one_rank():
    with tempfile.TemporaryDirectory() as folder:
        torch.distributed.init_process_group("nccl", init_method=f"file://{folder}/store", rank=0, world_size=1)
        model = nn.parallel.DistributedDataParallel(build(llama(4)))
        train(model, next_token(model, 2, 1024), autocast=torch.bfloat16)
        torch.distributed.destroy_process_group()


main(globals())
