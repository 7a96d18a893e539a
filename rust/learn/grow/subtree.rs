//! The growth of one node, and of a whole subtree on one thread.
//!
//! A small node's rows lie far apart in the table, and each costs a cache miss for every column
//! read. So a subtree copies the ranks of its own rows, which then lie together. The copy
//! has a bounded size, so that the threads do not each hold the table.

use super::node_rows::{Divider, NodeRows};
use super::task::{NodeTask, TreeColumns, make_room};
use super::{GrowthRules, Limits, TreeGrower};
use crate::data::{BinFinder, Coding, Positions};
use crate::split::{NodeColumns, NodeSearch, Scorer, Scratch};
use crate::support::error::Result;
use crate::tree::{Node, Tree};

/// A column's ranks for so many rows stay in the cache without a copy.
const MAX_CACHED_ROWS: usize = 1 << 15;
/// A subtree may copy its ranks within either pair of limits on its rows and its cells.
const COPY_LIMITS: [[usize; 2]; 2] = [[(1 << 15) - 1, 1 << 18], [1 << 13, 1 << 22]];
/// Putting this share of the columns in order at a node takes as long as dividing lists of them all.
const MAX_SORTED_SHARE: f64 = 0.36;
/// A node of no more rows drops its lists, if the columns have ranks too.
const MAX_UNLISTED_ROWS: usize = 24;

pub struct Workspace<'a> {
    scorer: Box<dyn Scorer + 'a>,
    scratch: Scratch,
    divider: Divider,
    positions: Positions,
    finder: BinFinder,
}

impl<'a> Workspace<'a> {
    pub fn new(scorer: Box<dyn Scorer + 'a>) -> Self {
        let (scratch, divider, positions, finder) = Default::default();
        Workspace { scorer, scratch, divider, positions, finder }
    }
}

impl TreeGrower<'_> {
    /// In the memory of `nodes`.
    pub(super) fn grow_subtree(
        &self,
        root: NodeTask,
        tree_columns: TreeColumns,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
        mut nodes: Vec<Node>,
    ) -> Result<Tree> {
        nodes.clear();
        nodes.push(Node::default());
        let mut tree = Tree { nodes };
        self.grow_into(&mut tree, (0, root), tree_columns, rules, workspace)?;
        Ok(tree)
    }

    fn grow_into(
        &self,
        tree: &mut Tree,
        (mut index, mut task): (usize, NodeTask),
        tree_columns: TreeColumns,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (coding, mut pending) = (tree_columns.coding, Vec::new());
        let is_large = self.training.table.rows > MAX_CACHED_ROWS && coding.ranked > 0;
        let may_copy = tree_columns.table_rows.is_empty()
            && (is_large || rules.share_read() > MAX_SORTED_SHARE && coding.has_many_ranks);
        loop {
            if may_copy && self.repays_copy(&task, coding, rules.share_read()) {
                self.grow_from_copy(tree, (index, task), coding, rules, workspace)?;
            } else if let Some(sizes) = self.grow_node(
                &mut tree.nodes[index],
                &mut task,
                tree_columns,
                rules,
                workspace,
                false,
            )? {
                index = make_room(tree, index);
                pending.push((index + 1, task.split_off(sizes)));
                continue;
            }
            let Some(next) = pending.pop() else { return Ok(()) };
            (index, task) = next;
        }
    }

    fn repays_copy(&self, task: &NodeTask, coding: &Coding, share_read: f64) -> bool {
        let (rows, Limits { min_split_rows, max_depth }) = (task.node_rows.rows.len(), self.limits);
        let depth_left = (2 * rows / min_split_rows.max(2)).max(1).ilog2() as usize;
        let is_read_again = depth_left.min(max_depth - task.depth) as f64 * share_read >= 1.0;
        is_read_again
            && COPY_LIMITS
                .iter()
                .any(|&[most, cells]| rows <= most && rows * coding.ranked <= cells)
    }

    fn grow_from_copy(
        &self,
        tree: &mut Tree,
        (index, task): (usize, NodeTask),
        coding: &Coding,
        rules: &mut impl GrowthRules,
        workspace: &mut Workspace,
    ) -> Result<()> {
        let (rows, table) = (task.node_rows.rows, &self.training.table);
        let is_sparse =
            |column| task.sparse.as_ref().is_some_and(|own| own.column(column).is_some());
        let wants_list = |column| rules.share_read() > MAX_SORTED_SHARE && !is_sparse(column);
        let (coding, mut lists) = coding.subset(table, rows, wants_list, &mut workspace.finder);
        let (table_rows, mut local_indices) = (rows.to_vec(), Vec::from_iter(0..rows.len() as u32));
        let inherited = task.node_rows.lists.map(|lists| lists.reborrow());
        let lists = inherited.or_else(|| (!lists.is_empty()).then(|| lists.view_mut()));
        let node_rows = NodeRows { rows, local_indices: &mut local_indices, lists };
        let tree_columns = TreeColumns { coding: &coding, table_rows: &table_rows };
        self.grow_into(
            tree,
            (index, NodeTask { node_rows, ..task }),
            tree_columns,
            rules,
            workspace,
        )
    }

    /// Fills in a node. If it splits, divides its rows and returns the sizes of the two sides.
    #[inline(always)]
    pub(super) fn grow_node(
        &self,
        node: &mut Node,
        NodeTask { node_rows, sparse, depth }: &mut NodeTask,
        TreeColumns { coding, table_rows }: TreeColumns,
        rules: &mut impl GrowthRules,
        Workspace { scorer, scratch, divider, positions, .. }: &mut Workspace,
        is_shared: bool,
    ) -> Result<Option<[usize; 2]>> {
        let Limits { min_split_rows, max_depth } = self.limits;
        let (rows, table) = (&*node_rows.rows, &self.training.table);
        *node = scorer.load(rows);
        rules.describe(node);
        if rows.len() < min_split_rows || node.is_pure() || *depth >= max_depth {
            return Ok(None);
        }
        self.job.check()?;
        if rows.len() <= MAX_UNLISTED_ROWS && coding.ranked == table.columns.len() {
            (node_rows.lists, *sparse) = (None, None);
        }
        if let Some(sparse) = sparse {
            sparse.turn_to(rows, rules.share_read(), table, positions);
        }
        let columns = NodeColumns {
            table,
            rows,
            indices: if table_rows.is_empty() { rows } else { node_rows.local_indices },
            coding,
            lists: node_rows.lists.as_ref().map(|lists| lists.view()),
            sparse: sparse.as_ref().zip(Some(&*positions)),
            is_shared,
        };
        let mut search = NodeSearch::new(&columns, &**scorer, scratch);
        let Some(split) = rules.split(node, &mut search) else { return Ok(None) };
        node.split = Some(split);
        let sizes = divider.divide_rows(node_rows, &scratch.sides, table_rows);
        if let Some(lists) = &mut node_rows.lists
            && sizes[0].max(sizes[1]) >= min_split_rows
            && *depth + 1 < max_depth
        {
            divider.divide_lists(lists, &scratch.sides, sizes, is_shared);
        }
        Ok(Some(sizes))
    }
}
