"""The whole workflow on the Palmer penguins: divide, grow, print and try."""

import treewright as tw

train, test = tw.divide_train_test(tw.datasets.penguins(), prop_train=0.7, seed=1)
fit = tw.tree("species ~ .", train)
print(fit, fit.summary(), tw.try_tree(fit, test), sep="\n\n")
