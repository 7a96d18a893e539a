//! Random trees with every kind of split, against Shapley's formula.

use std::borrow::Cow;

use ndarray::{Array3, ArrayView1, s};
use rand::RngExt;
use rand::seq::IndexedRandom;

use super::*;
use crate::data::{Column, ResponseKind, Signature};
use crate::support::random::{Stream, stream};
use crate::tree::{Missing, Node, Split, Surrogate, Test, Tree};

const NUMBERS: usize = 3;
const COLUMNS: usize = 5;
const LEVELS: u32 = 4;
const ROWS: usize = LANES + 3;

/// One tree, whose outputs are its classes' shares or, without classes, its value.
struct OneTree {
    tree: Tree,
    classes: usize,
}

impl TreeSum for OneTree {
    fn base(&self) -> Vec<f64> {
        vec![0.0; self.classes.max(1)]
    }

    fn terms(&self) -> usize {
        1
    }

    fn term(&self, _: usize) -> ScaledTree<'_> {
        let output = (self.classes == 0).then_some(0);
        ScaledTree { tree: Cow::Borrowed(&self.tree), scale: 1.0, output }
    }
}

/// A node with some of the classes of its parent.
fn random_node(weight: f64, parent: &Node, rng: &mut Stream) -> Node {
    let mut parts = parent.class_weights().to_vec();
    if parts.is_empty() {
        return Node { weight, value: rng.random_range(-1.0..1.0), ..Node::default() };
    }
    if parts.len() > 1 && rng.random_bool(0.3) {
        parts.remove(rng.random_range(0..parts.len()));
    }
    parts.iter_mut().for_each(|part| part.1 = rng.random_range(0.1..0.9));
    let total: f64 = parts.iter().map(|part| part.1).sum();
    let parts = parts.iter().map(|&(class, part)| (class, weight * part / total));
    Node { weight, ..Node::of_classes(0, parts.filter(|part| part.1 > 0.0).collect()) }
}

fn random_test(column: usize, rng: &mut Stream) -> Test {
    let threshold = *[-1.0, 0.0, 0.5, 1.0, f64::INFINITY].choose(rng).unwrap();
    match (column < NUMBERS, rng.random_range(0..5)) {
        (true, 0) => Test::Present,
        (true, 1) => Test::AtMost { threshold },
        (true, _) => Test::Below { threshold, digits: 0, flipped: rng.random() },
        (false, _) => {
            let sides = [0; LEVELS as usize].map(|_| rng.random_range(0..3));
            let side = |side| (0..LEVELS).filter(|&level| sides[level as usize] == side).collect();
            Test::levels(side(0), side(1))
        }
    }
}

fn random_tree(classes: usize, rng: &mut Stream) -> Tree {
    let all_classes = Node::of_classes(0, (0..classes as u32).map(|class| (class, 1.0)).collect());
    let mut tree = Tree::new(random_node(100.0, &all_classes, rng));
    let spreads = classes > 0 && rng.random();
    let rules =
        if spreads { [Missing::Spread; 3] } else { [Missing::Left, Missing::Right, Missing::Stop] };
    for _ in 0..rng.random_range(0..25) {
        let leaves: Vec<_> = (0..tree.nodes.len()).filter(|&i| tree.nodes[i].is_leaf()).collect();
        let (leaf, column) = (*leaves.choose(rng).unwrap(), rng.random_range(0..COLUMNS));
        if classes > 0 && tree.nodes[leaf].weight == 0.0 {
            continue;
        }
        let mut split =
            Split::new(column, random_test(column, rng), *rules.choose(rng).unwrap(), 0.0);
        if column >= NUMBERS && rng.random_bool(0.3) {
            split.test = Test::EachLevel { levels: LEVELS };
            split.missing = rules[2];
        } else if !spreads && rng.random_bool(0.4) {
            let column = rng.random_range(0..COLUMNS);
            let test = random_test(column, rng);
            split.surrogates =
                [Surrogate { column: column as u32, test, agreement: 1.0, adjusted: 1.0 }].into();
        }
        // The last part stays at the node.
        let parts: Vec<u32> = (0..=split.test.branches()).map(|_| rng.random_range(0..5)).collect();
        let unit = tree.nodes[leaf].weight / f64::from(parts.iter().sum::<u32>().max(1));
        let parent = tree.nodes[leaf].clone();
        let children =
            parts[1..].iter().map(|&part| random_node(unit * f64::from(part), &parent, rng));
        tree.branch_out(leaf, split, children);
    }
    tree
}

/// The documented game. `class` is `None` for regression.
fn worth(tree: &Tree, index: usize, class: Option<u32>, row: &[f64], coalition: usize) -> f64 {
    let node = &tree.nodes[index];
    let own = class.map_or(node.value, |class| node.class_weight(class) / node.weight);
    let Some(split) = &node.split else { return own };
    let below = |child: usize| {
        let is_empty = class.is_some() && tree.nodes[child].weight == 0.0;
        if is_empty { own } else { worth(tree, child, class, row, coalition) }
    };
    let share = |child: usize| tree.nodes[child].weight / node.weight.max(1e-300);
    let spread = || node.children().map(|child| share(child) * below(child)).sum::<f64>();
    if coalition >> split.column & 1 == 0 {
        return spread() + own * (1.0 - node.children().map(share).sum::<f64>());
    }
    match tree.step(index, |column| row[column]) {
        Some(child) => below(child),
        None if tree.spreads_at(index) => spread(),
        None => own,
    }
}

fn shapley(worths: &[f64], column: usize) -> f64 {
    let factorial = |n: usize| (1..=n).product::<usize>() as f64;
    let gain = |others: usize| {
        let size = others.count_ones() as usize;
        let orders = factorial(size) * factorial(COLUMNS - 1 - size) / factorial(COLUMNS);
        orders * (worths[others | 1 << column] - worths[others])
    };
    (0..worths.len()).filter(|others| others >> column & 1 == 0).map(gain).sum()
}

#[test]
fn values_are_shapley_values_and_sum_to_the_prediction() {
    let job = Job::default();
    for seed in 0..300 {
        let rng = &mut stream(seed, 0);
        let numbers = [f64::NAN, -2.0, -1.0, -0.0, 0.5, 0.7, 1.0, f64::INFINITY];
        let numbers = [[0; ROWS]; NUMBERS].map(|rows| rows.map(|_| *numbers.choose(rng).unwrap()));
        let codes =
            [[0; ROWS]; COLUMNS - NUMBERS].map(|rows| rows.map(|_| rng.random_range(-1..4)));
        let numbers = numbers
            .iter()
            .map(|values| Column::Numeric(crate::data::Numbers::F64(ArrayView1::from(values))));
        let factors = codes.iter().map(|codes| Column::Factor { codes, levels: LEVELS });
        let table = Table { columns: numbers.chain(factors).collect(), rows: ROWS };
        let class = (seed % 2 == 1).then(|| rng.random_range(0..3));
        let signature = Signature::new(
            table.kinds(),
            class.map_or(ResponseKind::Numeric, |_| ResponseKind::Classes(3)),
        );
        let classes = class.map_or(0, |_| 3);
        let model = OneTree { tree: random_tree(classes, rng), classes };
        model.tree.validate(&signature).unwrap();

        let output = class.unwrap_or(0) as usize;
        let mut values = Array3::zeros((ROWS, COLUMNS, classes.max(1)));
        let base = explain(&model, 0, &table, values.view_mut(), &job).unwrap()[output];
        for (index, values) in values.slice(s![.., .., output]).outer_iter().enumerate() {
            let row: Vec<f64> = (0..COLUMNS).map(table.row(index)).collect();
            let worths: Vec<f64> =
                (0..1 << COLUMNS).map(|set| worth(&model.tree, 0, class, &row, set)).collect();
            assert!((base - worths[0]).abs() < 1e-13);
            for column in 0..COLUMNS {
                assert!((values[column] - shapley(&worths, column)).abs() < 1e-13, "seed {seed}");
            }
            let mut answers = [0.0; 3];
            match class {
                Some(_) => model.tree.add_proba(0, table.row(index), &mut answers),
                None => {
                    answers[0] = model.tree.nodes[model.tree.descend(0, table.row(index))].value
                }
            }
            assert!((base + values.sum() - answers[output]).abs() < 1e-13, "seed {seed}");
        }
    }
}

#[test]
fn wide_registers_change_nothing() {
    let rng = &mut stream(0, 0);
    let rows =
        [[0; LANES]; COLUMNS].map(|lanes| lanes.map(|_| f64::from(rng.random_range(0..LEVELS))));
    let (mut fast, mut plain) = (Pass::new(&rows), Pass::new(&rows));
    for _ in 0..20 {
        let term =
            ScaledTree { tree: Cow::Owned(random_tree(0, rng)), scale: 0.3, output: Some(0) };
        let plan = Plan::new(&term, 0, &mut [None; COLUMNS]);
        fast.add(&plan, &Job::default()).unwrap();
        plain.add_portably(&plan, &Job::default()).unwrap();
    }
    assert_eq!(fast.into_credits(), plain.into_credits());
}

/// The tree answers 1 only if every column is 1, so by symmetry the columns share the credit.
#[test]
fn a_path_may_be_long_and_wide() {
    let (columns, depth) = (300, 6000);
    let mut tree = Tree::new(Node { weight: 1.0, ..Node::default() });
    let mut end = 0;
    for step in 0..depth {
        let weight = tree.nodes[end].weight;
        let node = |share: f64| Node { weight: weight * share, ..Node::default() };
        let split = Split::new(step % columns, Test::between(0.0, 1.0), Missing::Left, 0.0);
        end = tree.branch_out(end, split, [node(0.1), node(0.9)]) + 1;
    }
    tree.nodes[end].value = 1.0;
    let ones = Column::Numeric(crate::data::Numbers::F64(ArrayView1::from(&[1.0])));
    let table = Table { columns: vec![ones; columns], rows: 1 };
    let model = OneTree { tree, classes: 0 };
    let mut values = Array3::zeros((1, columns, 1));
    explain(&model, 0, &table, values.view_mut(), &Job::default()).unwrap();
    assert!(values.iter().all(|value| (value * columns as f64 - 1.0).abs() < 1e-10));
}
