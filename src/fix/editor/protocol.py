"""What the editor is asked, and what it answers. Each class is a JSON object with the same keys.

A key with a default may be left out, or be null. Python 3.8 evaluates these annotations, so they use `typing`.

Two kinds of text recur. *Code* is a Python expression whose libraries are named in full, such as `torch.no_grad()`: the
editor spells it as the file's imports do. A *callee* is a shell pattern for what a call's name resolves to, such as
`torch.optim.*`. One with no dot is held against the last part alone, so `*TrainingArguments` needs no package.
"""

import typing
from typing import Any, Dict, List, NamedTuple, Optional, Sequence


class Frame(NamedTuple):
    file: str
    line: int
    function: str = ""
    is_module_call: bool = False  # one of the frames through which PyTorch calls a module


Stack = Sequence[Frame]  # all the Python frames, libraries' too, outermost first; in a backward pass, the forward's


class Step(NamedTuple):
    kind: str  # attribute, key, item for any other part, or more where the chain was cut short
    name: str = ""
    owner: str = ""  # the class of what has it
    is_of_module: bool = False  # that is one of PyTorch's modules


class Chain(NamedTuple):
    """From a root to what it keeps. Of the roots in src/trace/format.h, the writers know

    local, global    a variable, with its file, and for a local its function
    class, instance  `name` is the class
    cache            that of a function, by its qualified name
    handled          the exception that is being handled
    """

    root: str
    name: str = ""
    function: str = ""
    file: str = ""
    steps: Sequence[Step] = ()


class Watched(NamedTuple):
    """A line that an edit could break, so that the edit counts only if its trial ran the line."""

    path: str
    line: int  # in the changed file
    where: str  # as the user knows it, such as train.py:12
    after: int = -1  # the index of another, which must have run first


class Option(NamedTuple):
    name: str  # under which the job reads it, with dots if it is nested
    flags: Sequence[str]  # its spellings in a command, the best first
    value: Any = None  # that it ended up with, if that is a whole number, a truth value or a short string
    choices: Sequence[str] = ()
    is_switch: bool = False  # the bare flag turns it on


class Parser(NamedTuple):
    """One that the job ran on its command, as src/sim/probe/options.py saw it."""

    options: Sequence[Option]
    joins: bool = False  # a value follows its flag after "=", and not as the next word
    is_final: bool = False  # it reads the settings files itself, so that its values win over theirs
    adds: str = ""  # the mark before a key that it does not know yet, if it takes such keys
    rest: int = 0  # how many of the last words it took as they are, so that a flag must come before them


class Request(NamedTuple):
    folder: str
    command: List[str]
    actions: List[Dict[str, Any]]  # for one edit. "do" names a file in writers/; the other keys are those of its class
    files: Dict[str, str] = {}  # changed so far, by path: their bytes as latin-1. Frames count lines in these
    watched: Sequence[Watched] = ()
    ran: Sequence[str] = ()  # Python files on the job's stacks, since the command may name none
    packages: Sequence[str] = ()  # frameworks, whose checkouts outside the folder are not the user's to edit
    opened: Sequence[str] = ()  # the real paths of the job's settings files, scripts and own modules, as it read them
    parsers: Sequence[Parser] = ()
    packages_in: Sequence[str] = ()  # the job's sys.path; empty if its parsers could not be watched
    stacks: Sequence[Stack] = ()  # that made the batch's loader and the request that failed


# The actions. Those for stores and names are beside their writers.


class SetOption(NamedTuple):
    """Ways: `flag` or `key` for each place where the job has a setting of that name or could be given one, `keyword` of
    calls, and last `flag` of a library's parser."""

    name: str
    value: str  # code. A dict is merged into the one that is given
    calls: Sequence[str] = ()  # callees that take it as a keyword
    aliases: Sequence[str] = ()  # patterns for other keywords that mean the same, which are set where they are given
    flags: Sequence[str] = ()  # its spellings in a command; the first is added if none is there
    flag_value: Optional[str] = None  # the word after the flag; null for a bare switch
    parsers: Sequence[str] = ()  # callees that make the job take those flags; a job with no source always does
    siblings: Sequence[str] = ()  # other keywords of those calls, by which a table in a file is known to be for them
    only_if_given: bool = False
    unless: Sequence[str] = ()  # keywords that rule a call out
    multiplies: bool = False  # the value is a whole number, and one that is already given is multiplied by it


class SetAttribute(NamedTuple):
    """Changes what the job assigns to a library's attribute."""

    name: str  # in full, such as torch.backends.cudnn.enabled
    value: str  # code


class SetVariable(NamedTuple):
    """In the environment, by way of the command."""

    name: str
    value: str


class FindSettings(NamedTuple):
    """Makes no edit, and comes alone. `settings` gets all that were found, the one that wins first."""

    value: int = 0  # the loader's batch size. Only its multiples get `reaches`, which take long to find


class SetSetting(NamedTuple):
    setting: str  # the `id` of one that was found, with the same files and command
    value: Any  # a whole number, or code


class Wrap(NamedTuple):
    """Runs code under a context manager. Ways: `statement`, `function` (as a decorator) or `call`. The extents are

    untrained  for each stack, the outermost of the user's code that starts no backward pass
    module     for each stack, only the call of `module`
    forward    from the first call of a model to the loss
    """

    context: str  # code
    extent: str
    stacks: List[Stack]  # that made the tensors in question, the largest first
    module: str = ""  # a path, such as model.tower or blocks[*].attention
    drops_graph: bool = False  # so the lines that may start a backward pass from its results are watched
    training: Sequence[Frame] = ()  # lines that were on the stack of a backward pass or an optimizer's step
    trainers: Sequence[str] = ()  # parts of the paths of libraries that start backward passes themselves


class InsertCall(NamedTuple):
    """Before the user's innermost statement."""

    call: str  # code
    stack: Stack


class CutBatch(NamedTuple):
    """Where the job reads it from its loader."""

    stack: Stack
    fields: List[str]  # each a tensor's dimension, and then the keys that lead to the tensor, as in "1.input_ids"
    value: int  # the length


class RemoveCall(NamedTuple):
    """Wherever it is a statement."""

    calls: List[str]  # callees


class CallMethod(NamedTuple):
    """On the object that the user's code calls on this stack. Ways: `once`, where it is made, or `before` the call."""

    method: str  # code that follows the dot, such as enable_tiling()
    stack: Stack
    module: str = ""  # the path of a module in the object, which helps to tell it from others
    owner: str = ""  # the attribute of the object that has the method, unless the user's code calls that itself
    makers: Sequence[str] = ()  # callees that make such an object, for when only a library calls it


class SwitchMode(NamedTuple):
    """Puts the module that is called on this stack in evaluation mode, for the loop around the call."""

    stack: Stack
    module: str = ""


class ConvertWeights(NamedTuple):
    """Gives a model another dtype before the statement on this stack moves it to the card."""

    dtype: str  # code
    stack: Stack


class AlignOperands(NamedTuple):
    """Drops the last dimension of a column that meets a row. There is a way for each operand."""

    stack: Stack


class ReduceEarly(NamedTuple):
    """Has a library reduce logits to their best indices before it gathers them for a function of the user's.

    Ways: `moved` if that function did so itself, or else `added`.
    """

    calls: List[str]  # callees
    consumer: str  # their keyword for that function
    reducer: str  # their keyword for a function of the logits and the labels


class Recompute(NamedTuple):
    """Checkpoints repeated blocks. Each of these ways may end in `_keeping_buffers`:

    layer, sequence  changes the call of a block, or of a Sequential
    modules, found   changes each block's `forward`, by their list or by a search. With `-at-call`, where the model runs
    """

    stack: Stack  # that made their activations
    module: str = ""  # their path. With no `owner`, that of some module in them
    owner: str = ""  # the path of the outermost module around them
    name: str = ""  # their class, if no other module has it
    is_list: bool = False  # they are all of one ModuleList or Sequential
    parts: int = 0  # how many, from the first; zero for all
    pieces: int = 0  # segments, for a Sequential. With `parts` and none of these, it is not taken in segments
    makers: Sequence[str] = ()  # as for CallMethod
    updates_buffers: Optional[bool] = None  # if true, the ways that keep them come first; if false, there are none


class SplitCall(NamedTuple):
    """Calls a module on a part of its arguments at a time, and joins the results. Ways: `call`."""

    stack: Stack
    pieces: int
    module: str = ""
    dimensions: Sequence[int] = (0, 1)


class SplitTable(NamedTuple):
    """Builds a table of all pairs a part at a time, where only a reduction of it is used. Ways: `table`."""

    stack: Stack
    pieces: int


class Accumulate(NamedTuple):
    """Adds up the gradients of parts of a batch in the job's own loop. The ways are

    split, split_summed      each batch is split inside its step, for a loss that is a mean or a sum
    lowered, lowered_summed  `setting` is lowered, and the optimizer steps after every few batches
    """

    stack: Stack  # of a forward pass
    parts: int
    setting: str = ""  # the `id` of the batch size, if it is known


# The answer.


class Did(NamedTuple):
    """What one action really changed."""

    action: str
    way: str
    places: Sequence[Frame] = ()  # in the files as the request had them; none for a change to the command
    names: Sequence[str] = ()  # as the job spells them: the option, variable, function or module
    old: Optional[str] = None
    new: Optional[str] = None
    pieces: Optional[int] = None
    dimension: Optional[int] = None


class Way(NamedTuple):
    """The job with this edit and those before it."""

    command: List[str]
    files: Dict[str, str]
    edit: Optional[str]  # a diff of all the changed files
    edit_encoding: str
    edit_folder: str
    watched: List[Watched]
    did: List[Did]  # one for each action


class Refusal(NamedTuple):
    """Why there is no way. The keys are

    not_found      the user's code has no such call, loop or setting
    not_editable   the place is in a library, or in no file
    already_so     the edit would change nothing
    layout         the line cannot take the edit as it is written, as after `if x:` or a semicolon
    trains         a backward pass may start in the code that would lose its graph
    loop_shape     the loop's step is not one forward pass, one backward pass and then the optimizer
    not_separable  the result for one part may depend on another part, or the whole is used
    read_later     something that the edit takes away is read later
    no_store, no_link, no_cache, no_handler   the code that keeps the tensors was not found
    cannot_watch   what is kept goes where its readers cannot be followed
    no_store       no line of the user's stores to it
    cannot_watch   a line may read it in a branch within the line, which a trial cannot be seen to take
    too_many_lines more lines would have to be watched than a trial can watch
    failed         the writer raised an error, which is on stderr
    """

    key: str
    place: Optional[Frame] = None


class Setting(NamedTuple):
    id: str
    name: str  # as it is written, such as --batch-size or train.batch_size
    key: str  # its last part, in lower case with underscores
    value: int  # zero unless it is a whole number above that. One number stands for a square, such as [512, 512]
    word: Optional[str]  # or else its value, such as False, None or a short word
    choices: Sequence[str]  # the words that it may be, if they are known
    origin: str  # flag, code, or settings for a key of a file or a composed config, also where the command overrides it
    context: List[str]  # names around it, in lower case: what is assigned, the function, a section, the data
    reaches: List[Frame]  # each line of the calls that take it as an argument, or that it is written in


class Unread(NamedTuple):
    """A settings file that the command or a variable names."""

    file: str
    reason: str
    line: int


class Answer(NamedTuple):
    ways: List[Way]  # in the order to try
    refusal: Optional[Refusal] = None
    settings: Sequence[Setting] = ()
    unread: Sequence[Unread] = ()


def from_json(kind: Any, value: Any) -> Any:
    arguments = typing.get_args(kind)
    if typing.get_origin(kind) is typing.Union:
        return from_json(arguments[0], value)
    if isinstance(value, list):
        return [from_json(arguments[0], each) for each in value]
    if not hasattr(kind, "_fields"):
        return value
    kinds = typing.get_type_hints(kind)
    return kind(**{key: from_json(kinds[key], each) for key, each in value.items() if each is not None})


def to_json(value: Any) -> Any:
    if hasattr(value, "_asdict"):
        return {key: to_json(each) for key, each in value._asdict().items()}
    return [to_json(each) for each in value] if isinstance(value, (list, tuple)) else value
