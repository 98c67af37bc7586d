//! The cluster's devices of one resource, and how many of the free ones are of no use as things stand.

use heddle_protocol::rm::Resources;

use super::{Room, fits};

#[derive(Debug, Default, PartialEq, Eq)]
pub struct Census {
    pub installed: u64,
    pub free: u64,
    /// Free, on a node that has room for none of the containers that wait for the resource.
    ///
    /// While none waits, the measure is the scheduler's smallest container.
    pub stranded: u64,
}

impl Room {
    /// `waiting` are the sizes of the containers that wait, for whatever resource.
    pub fn census(&self, resource: &str, waiting: &[Resources]) -> Census {
        let smallest = Resources::new(self.limits.minimum.memory_mb.max(1), self.limits.minimum.vcores.max(1));
        let mut wanted: Vec<_> = waiting.iter().filter(|size| size.device(resource) > 0).collect();
        if wanted.is_empty() {
            wanted.push(&smallest);
        }
        let mut census = Census::default();
        for room in self.nodes.values() {
            let free = room.free.device(resource);
            census.installed += room.whole.device(resource);
            census.free += free;
            if free > 0 && !wanted.iter().any(|size| fits(size, &room.free)) {
                census.stranded += free;
            }
        }
        census
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::fit::NodeRoom;

    fn size(memory_mb: u64, resource: &str, count: u64) -> Resources {
        Resources { devices: [(resource.into(), count)].into(), ..Resources::new(memory_mb, 1) }
    }

    #[test]
    fn a_free_device_is_stranded_where_no_waiting_container_fits() {
        let mut room = Room::default();
        for (node, memory_mb, free) in [("no memory", 0, 1), ("little memory", 1024, 4), ("few devices", 8192, 2)] {
            room.set_node(node, Some(NodeRoom { whole: size(8192, "gpu", 4), free: size(memory_mb, "gpu", free) }));
        }
        let stranded = |waiting: &[Resources]| room.census("gpu", waiting).stranded;
        assert_eq!(room.census("gpu", &[]), Census { installed: 12, free: 7, stranded: 1 });
        assert_eq!(stranded(&[size(4096, "fpga", 1)]), 1);
        assert_eq!(stranded(&[size(4096, "gpu", 1)]), 5);
        assert_eq!(stranded(&[size(4096, "gpu", 3)]), 7);
        assert_eq!(stranded(&[size(4096, "gpu", 1), size(1024, "gpu", 3)]), 1);
    }
}
