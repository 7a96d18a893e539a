//! The growth of one node, and of a whole subtree on one thread.

use super::node_rows::{Divider, NodeRows};
use super::own_columns::OwnColumns;
use super::task::{NodeTask, Source, make_room};
use super::{GrowthRules, Limits, TreeGrower};
use crate::data::{NodeRanks, Positions};
use crate::split::{Coding, HistogramBuilder, NodeColumns, NodeSearch, Scorer, Scratch, Sharing};
use crate::support::error::Result;
use crate::tree::{Node, Tree};

pub struct Workspace<'a> {
    scorer: Box<dyn Scorer + 'a>,
    scratch: Scratch,
    divider: Divider,
    positions: Positions,
    places: NodeRanks,
}

impl<'a> Workspace<'a> {
    pub fn new(scorer: Box<dyn Scorer + 'a>) -> Self {
        let (scratch, divider, positions, places) = Default::default();
        Workspace { scorer, scratch, divider, positions, places }
    }
}

impl TreeGrower<'_> {
    /// In the memory of `nodes`, and from its own columns if it has them yet.
    pub(super) fn grow_subtree(
        &self,
        (root, own): (NodeTask, Option<OwnColumns>),
        source: Source,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
        mut nodes: Vec<Node>,
    ) -> Result<Tree> {
        nodes.clear();
        nodes.push(Node::default());
        let mut tree = Tree { nodes };
        match own {
            Some(own) => self.grow_from_own(&mut tree, (0, root), own, rules, workspace),
            None => self.grow_into(&mut tree, (0, root), source, rules, workspace),
        }?;
        Ok(tree)
    }

    fn grow_into(
        &self,
        tree: &mut Tree,
        (mut index, mut task): (usize, NodeTask),
        source: Source,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let mut pending = Vec::new();
        loop {
            if let Source { coding: Coding::Ranks(ranks), kept_rows: [] } = source
                && self.takes_own_columns(&task, ranks.len(), rules)
            {
                let (columns, rows) = (task.ranked(&self.training.table, ranks), &task.sample.rows);
                let own =
                    OwnColumns::new(rules.own_columns(), &columns, rows, &mut workspace.places);
                self.grow_from_own(tree, (index, task), own, rules, workspace)?;
            } else if let Some(sizes) = self.grow_node(
                &mut tree.nodes[index],
                &mut task,
                source,
                rules,
                workspace,
                Sharing::Alone,
            )? {
                index = make_room(tree, index);
                pending.push((index + 1, task.split_off(sizes)));
                continue;
            }
            let Some(next) = pending.pop() else { return Ok(()) };
            (index, task) = next;
        }
    }

    fn grow_from_own(
        &self,
        tree: &mut Tree,
        (index, task): (usize, NodeTask),
        mut own: OwnColumns,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (rows, mut kept_rows, mut positions) = (task.sample.rows, Vec::new(), Vec::new());
        let (coding, lists) = match &mut own {
            OwnColumns::Ranks(ranks) => {
                (kept_rows, positions) = (rows.to_vec(), (0..rows.len() as u32).collect());
                workspace.scorer.keep(rows);
                (Coding::Ranks(ranks), None)
            }
            OwnColumns::Lists { lists, exact_tags, packing } => {
                (Coding::Lists { exact_tags, packing: *packing }, Some(lists.view_mut()))
            }
        };
        let sample = NodeRows { rows, kept_at: &mut positions, lists };
        let task = NodeTask { sample, ..task };
        let source = Source { coding, kept_rows: &kept_rows };
        self.grow_into(tree, (index, task), source, rules, workspace)
    }

    fn takes_own_columns(&self, task: &NodeTask, columns: usize, rules: &impl GrowthRules) -> bool {
        let (rows, Limits { min_split_rows, max_depth }) = (task.sample.rows.len(), self.limits);
        let levels_left = (2 * rows / min_split_rows.max(2)).max(1).ilog2() as usize;
        let levels_left = levels_left.min(max_depth - task.depth);
        rules.own_columns().suits(rows, columns, levels_left, rules.share_read())
    }

    /// Fills in a node. If it splits, divides its rows and returns the sizes of the two sides.
    #[inline(always)]
    pub(super) fn grow_node(
        &self,
        node: &mut Node,
        NodeTask { sample, sparse, histograms, depth }: &mut NodeTask,
        Source { coding, kept_rows }: Source,
        rules: &mut impl GrowthRules,
        Workspace { scorer, scratch, divider, positions, .. }: &mut Workspace,
        sharing: Sharing,
    ) -> Result<Option<[usize; 2]>> {
        let Limits { min_split_rows, max_depth } = self.limits;
        let (rows, table) = (&*sample.rows, &self.training.table);
        let ranked_at;
        (*node, ranked_at) = match &*sample.kept_at {
            [] => (scorer.load(rows), rows),
            kept_at => (scorer.load_kept(rows, kept_at), kept_at),
        };
        rules.describe(node);
        if rows.len() < min_split_rows || node.is_pure() || *depth >= max_depth {
            return Ok(None);
        }
        self.job.check()?;
        if let Some(sparse) = sparse {
            sparse.turn_to(rows, rules.share_read(), table, positions);
        }
        let (scorer, lists) = (&**scorer, sample.lists.as_ref().map(|lists| lists.view()));
        let sparse = sparse.as_ref().zip(Some(&*positions));
        // A forest's rows have weights, so a node that keeps histograms searches every column.
        let builder = match coding {
            Coding::Ranks(ranks) if HistogramBuilder::is_worth_it(scorer, rows.len()) => {
                Some(HistogramBuilder { ranks, scorer, squared_error: node.deviance(), sharing })
            }
            _ => None,
        };
        let own = builder.as_ref().map(|it| it.of_node(histograms.take(), [rows, sample.kept_at]));
        let columns = NodeColumns {
            table,
            rows,
            ranked_at,
            coding,
            lists,
            sparse,
            sharing,
            histograms: own.as_deref(),
        };
        let mut search = NodeSearch::new(&columns, scorer, scratch);
        let Some(split) = rules.split(node, &mut search) else { return Ok(None) };
        node.split = Some(split);
        let sizes = divider.divide_rows(sample, &scratch.sides, kept_rows);
        if let (Some(builder), Some(own)) = (&builder, own) {
            *histograms = builder.divide(own, [sample.rows, sample.kept_at], sizes);
        }
        if let (Some(lists), Coding::Lists { exact_tags, packing }) = (&mut sample.lists, coding)
            && sizes[0].max(sizes[1]) >= min_split_rows
            && *depth + 1 < max_depth
        {
            divider.divide_lists(lists, (exact_tags, packing), &scratch.sides, sizes, sharing);
        }
        Ok(Some(sizes))
    }
}
