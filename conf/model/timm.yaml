# Any backbone, under a new head. Whatever is null here comes from the backbone. A repository's own code is
# never run. hf: takes ViT, DeiT, DINOv2, DINOv3, Swin, ConvNeXt or ResNet, and needs the hf extra.
_target_: nodescout.training.model_configs.TimmModel
backbone: resnet18  # a timm name, hf-hub:OWNER/NAME[@REVISION] (timm), hf:OWNER/NAME (transformers), a file or a folder
timm_name: null  # the architecture, for weights that come with no config.json
options: {}  # of the architecture, such as +model.options.drop_path_rate=0.1
pooling: default  # or token_and_mean: the class token, joined to the mean of the patch tokens
pretrained: true  # downloads from huggingface.co on first use
frozen: false  # if not, lower optimizer.learning_rate
cached_copies: 1  # if frozen: augmented copies of each patch whose features are kept; 0 keeps none
hidden: 256  # the width of the head; 0 makes it linear
mpps: [0.486]  # one for each view
size_px: null  # a view is enlarged to whole patches of a transformer
mean: null
std: null
min_tumor_share: 0.5
score_offset: 0  # added to the log-odds; epochs are 1:1, while on slides tumour is rare
false_alarm_rate: null  # sets the offset instead, so that this share of normal validation patches pass 0.5
threshold: 0.5  # for lesion outlines
