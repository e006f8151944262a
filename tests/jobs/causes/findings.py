"""Jobs whose cause is more particular than a full card, and look-alikes whose cause is not. The card is 2G."""

import asyncio
import copy
import gc
import io
import multiprocessing
import threading
from concurrent.futures import ThreadPoolExecutor

import torch
from parts import main, megabytes, mlp, rows, train_step
from torch import nn
from torch.nn import functional
from torch.utils.checkpoint import checkpoint


def first_inference():
    net = mlp(40).eval()
    print(net(rows(16384)).shape)  # first_inference


def inference_in_a_thread():
    net, errors = mlp(40).eval(), []
    torch.set_grad_enabled(False)

    def serve():
        try:
            net(rows(16384))  # inference_in_a_thread
        except torch.OutOfMemoryError as error:
            errors.append(error)

    thread = threading.Thread(target=serve)
    thread.start()
    thread.join()
    for error in errors:
        raise error


def teacher():
    large, small = mlp(40).eval(), mlp(1)
    optimizer = torch.optim.SGD(small.parameters(), 0.1)
    for _ in range(3):
        batch = rows(16384)
        target = large(batch)  # teacher
        functional.mse_loss(small(batch), target.detach()).backward()
        optimizer.step()


def saliency():
    net, image = mlp(40).eval(), rows(16384).requires_grad_()
    net(image).sum().backward()  # saliency


def trains_in_eval_mode():
    net = mlp(40).eval()
    optimizer = torch.optim.SGD(net.parameters(), 0.1)

    def loss():
        return net(rows(16384)).sum()  # trains_in_eval_mode

    train(loss, optimizer)


def train(loss, optimizer):
    for _ in range(3):
        optimizer.zero_grad()
        loss().backward()
        optimizer.step()


def perceptual_loss():
    judge, net = mlp(40).eval(), mlp(1)
    train(lambda: judge(net(rows(16384))).sum(), torch.optim.SGD(net.parameters(), 0.1))  # perceptual_loss


class Fold:
    def __init__(self):
        self.net = mlp(8, 2048)
        self.optimizer = torch.optim.Adam(self.net.parameters(), foreach=False)
        self.on_step = lambda: self.optimizer.step()


def folds_in_cycles():
    gc.disable()
    for _ in range(5):
        fold = Fold()
        for _ in range(3):
            fold.net(rows(8, 2048)).sum().backward()
            fold.on_step()


def large_model_then_evaluation():
    net = mlp(20, 2048)
    train(lambda: net(rows(8, 2048)).sum(), optimizer := torch.optim.Adam(net.parameters(), foreach=False))
    with torch.no_grad():
        net(rows(20000, 2048))  # large_model_then_evaluation
    return optimizer


def widened():
    net = nn.Sequential(*(nn.Linear(4096, 4096, device="cuda", dtype=torch.bfloat16) for _ in range(32)))
    net.requires_grad_(False)[-1].requires_grad_()
    for weight in net.parameters():
        weight.data = weight.data.float()  # widened


def copied_weights():
    net = mlp(14, 4096)
    train(lambda: net(rows(8, 4096)).sum() * 0, torch.optim.SGD(net[:-1].requires_grad_(False)[0].parameters(), 0.1))
    best = {}
    for name, weight in net.state_dict().items():
        best[name] = weight.clone()  # copied_weights


def loaded_weights():
    net, file = mlp(14, 4096), io.BytesIO()
    torch.save(net.state_dict(), file)
    file.seek(0)
    net.load_state_dict(torch.load(file))  # loaded_weights


def copied_each_step():
    net, kept = mlp(8, 2048), []
    while True:
        train_step(net, rows(8, 2048))
        kept.append(copy.deepcopy(net.state_dict()))  # copied_each_step


def transposed():
    table = rows(230_000)
    return table.t().contiguous()  # transposed


def joined():
    pieces = [rows(10_000) for _ in range(23)]
    return torch.cat(pieces)  # joined


def normalised():
    table = rows(230_000)
    return table / 255  # normalised


def repeated():
    mask = torch.ones(4096, 4096, dtype=torch.bool, device="cuda")
    return mask.repeat(50, 1, 1).half()  # repeated


class Collecting(nn.Sequential):
    def forward(self, x):
        states = []
        for layer in self:
            x = layer(x)  # hidden_states
            states.append(x)
        return states


@torch.no_grad()
def hidden_states():
    Collecting(*mlp(40))(rows(16384))


@torch.no_grad()
def all_crops_at_once():
    nn.Conv2d(3, 128, 1).cuda()(torch.empty(80, 3, 256, 256, device="cuda"))  # all_crops_at_once


def scored():
    net = nn.Sequential(nn.Embedding(50_000, 64), nn.Linear(64, 50_000)).cuda()
    with torch.no_grad():
        logits = net(torch.zeros(4, 1200, dtype=torch.long, device="cuda"))  # scored
        return logits.log_softmax(-1)


class Attention(nn.Module):
    def forward(self, x):
        return (x @ x.transpose(1, 2)).softmax(-1) @ x  # one_long_input


@torch.no_grad()
def one_long_input():
    net = Attention()
    for length in 500, 900, 700, 12_000:
        net(torch.empty(4, length, 64, device="cuda"))


def handle(net, ready):
    batch = torch.empty(120_000, 1024, device="cuda")  # threads
    ready.wait(3)
    return net(batch[:8]).shape


def threads():
    net, ready = mlp(1), threading.Event()
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda _: handle(net, ready), range(4)))


async def answer():
    held = torch.empty(450 << 20, dtype=torch.uint8, device="cuda")  # coroutines
    await asyncio.sleep(0.05)
    return held.shape


def coroutines():
    async def serve():
        await asyncio.gather(*(answer() for _ in range(6)))

    asyncio.run(serve())


def threads_that_leak():
    kept = []

    def request():
        kept.append(torch.empty(100 << 20, dtype=torch.uint8, device="cuda"))  # threads_that_leak

    while True:
        with ThreadPoolExecutor(1) as pool:
            pool.submit(request).result()


def gathered():
    net = nn.DataParallel(nn.Linear(64, 4096).cuda())
    scores = net(rows(36_000, 64))  # gathered
    (scores.softmax(1) * scores).sum().backward()


def pools():
    net, graphs = mlp(4), []
    net(rows(8))
    for count in range(12_000, 20_000, 1000):
        batch, graph = rows(8), torch.cuda.CUDAGraph()
        with torch.no_grad(), torch.cuda.graph(graph):
            net(batch.repeat(count // 4, 1))  # pools
        graphs.append(graph)


def streams():
    kept = []
    for _ in range(6):
        with torch.cuda.stream(torch.cuda.Stream()):
            megabytes(200)
            kept.append(torch.empty(2 << 20, dtype=torch.uint8, device="cuda"))  # streams
    return [megabytes(150) for _ in range(4)]


def jacobian():
    net, point, found = mlp(4), rows(4096).requires_grad_(), []
    output = net(point).sum(0)
    for each in output[:60]:
        (row,) = torch.autograd.grad(each, point, create_graph=True)
        found.append(row[0].clone())  # jacobian
    return torch.stack(found).shape


def gradient_penalty():
    critic = mlp(8)
    optimizer = torch.optim.SGD(critic.parameters(), 0.1)

    def loss():
        point = rows(16384).requires_grad_()
        (slope,) = torch.autograd.grad(critic(point).sum(), point, create_graph=True)  # gradient_penalty
        return (slope.norm(dim=1) - 1).pow(2).mean()

    train(loss, optimizer)


def retained():
    net = mlp(14)
    optimizer = torch.optim.SGD(net.parameters(), 0.1)
    for _ in range(3):
        loss = net(rows(16384)).sum()  # retained
        loss.backward(retain_graph=True)
        optimizer.step()


class Stack(nn.Module):
    def __init__(self):
        super().__init__()
        self.blocks, self.gradient_checkpointing = nn.ModuleList(mlp(6) for _ in range(8)), True

    def forward(self, x):
        for block in self.blocks:
            recomputes = self.gradient_checkpointing and self.training
            x = checkpoint(block, x, use_reentrant=False) if recomputes else block(x)  # checkpointing_in_eval_mode
        return x


def checkpointing_in_eval_mode():
    net = Stack().eval()
    train(lambda: net(rows(12000)).sum(), torch.optim.SGD(net.parameters(), 0.1))


def one_image():
    net = nn.Sequential(*(nn.Sequential(nn.Conv2d(32, 32, 1), nn.Tanh()) for _ in range(30))).cuda()
    image = torch.empty(1, 32, 768, 768, device="cuda")
    train(lambda: net(image).sum(), torch.optim.SGD(net.parameters(), 0.1))  # one_image


class Messages(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = mlp(6, 128)

    def forward(self, nodes, source, target):
        for layer in self.layers:
            nodes = torch.zeros_like(nodes).index_add(0, target, layer(nodes[source]))  # whole_graph
        return nodes


def whole_graph():
    net, edges = Messages(), torch.zeros(400_000, dtype=torch.long, device="cuda")
    train(lambda: net(rows(5000, 128), edges, edges).sum(), torch.optim.SGD(net.parameters(), 0.1))


class Experts(nn.Module):
    def __init__(self):
        super().__init__()
        self.experts = nn.ModuleList(nn.Linear(1024, 1024) for _ in range(4))

    def forward(self, tokens):
        mixed = torch.zeros_like(tokens)
        for at, expert in enumerate(self.experts):
            own = torch.arange(at, len(tokens), 4, device="cuda")
            mixed.index_add_(0, own, expert(tokens[own]))  # experts
        return mixed


def experts():
    net = nn.Sequential(*(Experts() for _ in range(16))).cuda()
    train(lambda: net(rows(16384)).sum(), torch.optim.SGD(net.parameters(), 0.1))


def needs_room():
    megabytes(900)


def parent_keeps_cache():
    torch.empty(1000 << 20, dtype=torch.uint8, device="cuda")  # parent_keeps_cache
    child = multiprocessing.get_context("spawn").Process(target=needs_room)
    child.start()
    child.join()
    raise SystemExit(child.exitcode)


def attempt(net, count):
    try:
        train_step(net, rows(count))
    except torch.OutOfMemoryError:
        if count < 1000:
            raise
        attempt(net, count // 2)


def retries():
    attempt(mlp(20), 32768)


@torch.no_grad()
def generate(net, prompt):
    for _ in range(12):
        state = net(prompt)  # served
    return state


def served():
    net, sessions = mlp(1), []
    while True:
        sessions.append(generate(net, rows(16384)))


if __name__ == "__main__":
    main(globals())
