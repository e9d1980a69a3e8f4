# A slide's tumour probability, from the count, maximum and histogram of its points above 0.5.
_target_: nodescout.aggregators.slide_fitting.SlideClassifierSettings
kind: s3vm  # s3vm, svm, bayes or forest
tumor_share: 0  # expected among the S3VM's unlabelled slides; 0 takes the labelled slides' share
