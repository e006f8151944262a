"""One long sample, in batch 1,251 of 2,000, under each framework."""

import sys

import torch
from torch.utils.data import DataLoader

COUNT, PLACE, LONG = 8000, 5002, 1500


def tokens(index):
    return [3 + at % 90 for at in range(LONG if index == PLACE else 20 + index * 7 % 41)]


def pad(rows):
    return torch.nn.utils.rnn.pad_sequence([torch.tensor(tokens(index)) for index in rows], batch_first=True)


def trainer(max_steps="-1"):
    from transformers import LlamaConfig, LlamaForCausalLM, Trainer, TrainingArguments

    class InOrder(Trainer):
        def _get_train_sampler(self, *_):
            return torch.utils.data.SequentialSampler(self.train_dataset)

    sizes = {"hidden_size": 64, "intermediate_size": 64, "num_attention_heads": 2, "num_hidden_layers": 1}
    arguments = TrainingArguments(
        "out",
        per_device_train_batch_size=4,
        gradient_accumulation_steps=2,
        num_train_epochs=1,
        max_steps=int(max_steps),
        report_to=[],
    )
    model = LlamaForCausalLM(LlamaConfig(**sizes, use_cache=False))
    collate = lambda rows: {"input_ids": pad(rows), "labels": pad(rows)}  # noqa: E731
    InOrder(model, arguments, collate, list(range(COUNT))).train()


def lightning():
    import pytorch_lightning as lightning

    class Model(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layers = torch.nn.Sequential(torch.nn.Embedding(100, 64), torch.nn.Linear(64, 32000))

        def training_step(self, ids, _):
            return self.layers(ids).log_softmax(-1).sum()

        def validation_step(self, ids, _):
            self.layers(ids)

        def configure_optimizers(self):
            return torch.optim.AdamW(self.parameters())

    loaders = [DataLoader(range(count), 4, collate_fn=pad) for count in (COUNT, 400)]
    lightning.Trainer(max_epochs=2, logger=False, enable_progress_bar=False).fit(Model(), *loaders)


globals()[sys.argv[1]](*sys.argv[2:])
