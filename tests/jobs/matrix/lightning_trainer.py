"""Lightning owns the loop, and calls the user's code. It also validates twice before it trains."""

import pytorch_lightning as lightning
import torch
from mode_parts import Tower, main, row_counts, rows
from torch.utils.data import DataLoader


class Model(lightning.LightningModule):
    def __init__(self):
        super().__init__()
        self.net = Tower()

    def training_step(self, batch):
        return self.net(batch).mean()

    def validation_step(self, batch):
        self.net(batch)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters())


def loader(counts):
    return DataLoader([rows(count, "cpu") for count in counts], batch_size=None)


def long_batch():
    trainer = lightning.Trainer(accelerator="gpu", logger=False, enable_checkpointing=False, enable_progress_bar=False)
    trainer.fit(Model(), loader(row_counts()), loader([64, 64]))


main(globals())
