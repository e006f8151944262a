from parts import main, mlp, rows, train_step


def summed_validation_loss():
    net, total = mlp(8), 0
    for _ in range(3):
        train_step(net, rows(4000))
    for _ in range(100):
        total = total + net(rows(4000)).mean()  # summed_validation_loss


def one_loop_for_both_phases():
    net = mlp(16)
    for phase, count in [("train", 8000)] * 4 + [("check", 8000)] * 4 + [("check", 20000)] * 2:
        output = net(rows(count))  # one_loop_for_both_phases
        if phase == "train":
            output.mean().backward()


def inference_only():
    net, outputs = mlp(6), []
    for _ in range(100):
        outputs.append(net(rows(4000)))  # inference_only


main(globals())
