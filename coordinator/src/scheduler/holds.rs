//! Drains and reservations, and which devices each keeps out of service.

use super::{Scheduler, Write};
use farm_model::{Device, DeviceHold, DeviceId, HoldKind};

impl Scheduler {
    pub(super) fn hold(&mut self, hold: DeviceHold) {
        let id = DeviceId(hold.name.clone());
        self.holds.retain(|other| (other.kind, &other.name) != (hold.kind, &hold.name));
        self.decisions.writes.push(Write::Held(hold.clone()));
        self.holds.push(hold);
        self.assign_devices(id.agent());
    }

    pub(super) fn end_hold(&mut self, kind: HoldKind, name: String) {
        let id = DeviceId(name.clone());
        if kind == HoldKind::Drain {
            let devices = self.devices_named(&name).into_iter();
            let hardware: Vec<_> = devices.map(|device| device.hardware.clone()).collect();
            self.end_stalls(id.agent(), |stalled, _| hardware.iter().any(|name| name == stalled));
        }
        self.holds.retain(|hold| (hold.kind, &hold.name) != (kind, &name));
        self.decisions.writes.push(Write::HoldEnded(kind, name));
        self.assign_devices(id.agent());
    }

    pub(super) fn end_due_reservations(&mut self) {
        let due = self.holds.iter().filter(|hold| hold.until.is_some_and(|end| end <= self.now));
        for DeviceHold { kind, name, .. } in due.cloned().collect::<Vec<_>>() {
            self.end_hold(kind, name);
        }
    }

    pub(super) fn is_held(&self, agent: &str) -> bool {
        self.holds.iter().any(|hold| hold.name == agent)
    }

    /// Those on its agent come first.
    pub(super) fn holds_on(&self, device: &Device) -> Vec<&DeviceHold> {
        let names_it = |hold: &DeviceHold| {
            let ids = device.stands_for.iter().chain([&device.id]).map(|id| id.0.as_str());
            [device.id.agent()].into_iter().chain(ids).any(|name| name == hold.name)
        };
        // Another driver's tests on the same card would disturb whoever has it.
        let shares_hardware = |hold: &DeviceHold| {
            self.devices_named(&hold.name).iter().any(|other| {
                other.id.agent() == device.id.agent() && other.hardware == device.hardware
            })
        };
        let mut holds = Vec::from_iter(self.holds.iter().filter(|hold| {
            names_it(hold) || (hold.kind == HoldKind::Reservation && shares_hardware(hold))
        }));
        holds.sort_by_key(|hold| (hold.name != device.id.agent(), hold.kind));
        holds
    }

    /// The holds of this kind on an agent's devices, or on the one with this id.
    pub fn holds_named(&self, kind: HoldKind, name: &str) -> Vec<DeviceHold> {
        let on_devices = self.devices_named(name).into_iter().flat_map(|d| self.holds_on(d));
        let own = self.holds.iter().filter(|hold| hold.name == name);
        own.chain(on_devices).filter(|hold| hold.kind == kind).cloned().collect()
    }
}
