#include "base/vocabulary.h"

#include "base/framework_words.h"

#include <string.h>

/* Each list has a space around every word. A word belongs here if it says nothing about who ran a job. */

/* What CUDA and the libraries on it say when they fail. */
static const char of_errors[] =
    " about above access accessible address after again alloc allocate allocated allocating allocation allocations "
    "allocator allowed already an and any architecture are argument as assert assertion at attention available avoid "
    "bad be because been before blas blocks budget busy but by bytes cache call called calling can cannot capacity "
    "capture capturing code compute conf configuration context corruption could cpp create csrc cu cub cublas cuda "
    "cudnn cufft cusolver cusparse debug default details device devices disabled dnn do docs documentation does "
    "driver due during ecc enable enabled encountered enough environment err error errors exception exceptions "
    "executable execution exited expandable failed failure fft for found fragmentation free from function gb gemm gi "
    "gib gpu handle hardware has have html https if illegal image in including info initialization initialized "
    "instruction insufficient internal invalid is it kb kernel ki kib large launch len length less management max "
    "may mb mem memory mi mib misaligned mismatch more name nccl network no non not notes number nvidia of on one "
    "oom operation optimizing or ordinal org other out param peer permitted please pools previous private process "
    "processes program pytorch reduce remote request requested reserved resource resources run runtime same see "
    "segments seq set setting sgemm shape side size so space specified stable status stream sub supported system "
    "tensor terminated than that the this ti tib timed to tokens too toolchain total tried triggered triton try type "
    "unable unallocated unavailable uncorrectable unhandled unknown unspecified unsupported usage use used utils "
    "value variables version was when which while with you your ";

/* What jobs, their stages and their settings are called. */
static const char of_jobs[] =
    " accelerate activation activations adafactor adam adamw all amp api async attn audio auto awq backward base bash "
    "batch batches bench benchmark bert bf bfloat bias big bin bit block bool buffer buffers chat checkpoint "
    "checkpoints ckpt clip config constant conv cosine cpu csv data dataset ddp decode decoder deepspeed diffusion dim "
    "distributed double dpo dropout dtype eager embed embedding embeddings encode encoder end entrypoints env epoch "
    "epochs eval evaluate evaluation even fast features finetune first fit flash float forward fp fsdp full fused gelu "
    "gemma generate generation gguf gloo gpt gptq grad gradient gradients grpo half head hidden high host ids images "
    "index inductor infer inference init inner input inputs instruct int json jsonl key label labels last layer "
    "layers linear llama load loader loading local localhost log logits logs long loop lora loss low lr main mask mean "
    "medium meta min mini mistral mixed mlp mode model models mpirun native net new nn norm odd off openai optim "
    "optimizer outer output outputs overhead pad pass phase pixel policy pool ppo predict prefill preprocess pretrain "
    "prompt pt pth py python query qwen random rank reflect relu replicate resnet resume reward rollout round "
    "safetensors sample samples sampling save sdpa server setup sft sgd sh short small split srun start state static "
    "step steps student sum target task tcp teacher test text tf tiny token toml torch torchrun train trainer training "
    "transformer trl txt uint unet update val valid validate validation values video vit vllm warm warmup weight "
    "weights worker yaml yml zero zeros bilinear nearest bicubic highest nf rb wb ";

static const char switches[] = " true false none null yes no ";

bool is_listed(const char *list, const char *word) {
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ') return true;
    return false;
}

bool is_switch_word(const char *word) { return is_listed(switches, word); }

bool is_common_word(const char *word) {
    FOR_EACH_FRAMEWORKS_WORDS (each)
        if (each->words && is_listed(each->words, word)) return true;
    return is_listed(of_errors, word) || is_listed(of_jobs, word) || is_switch_word(word);
}
