// Every view. A page is its module's default export, and gets `props` and the path's `:names`.
// A path's first part says which section it is in.

export const SECTIONS = [
  { group: "Run", path: "/mission", name: "Mission", icon: "package" },
  { group: "Run", path: "/agents", name: "Agents", icon: "bot" },
  { group: "Run", path: "/cluster", name: "Cluster", icon: "server" },
  { group: "Govern", path: "/activity", name: "Activity", icon: "activity" },
  { group: "Govern", path: "/holds", name: "Holds", icon: "hand" },
  { group: "Govern", path: "/rules", name: "Rules", icon: "scale" },
  { group: "Govern", path: "/machines", name: "Machines", icon: "laptop" },
  { group: "Govern", path: "/alerts", name: "Alerts", icon: "bell" },
  { group: "Workspace", path: "/settings", name: "Settings", icon: "settings" },
];

export const HOME = "/agents";

/** It has no frame, and stands in for any other page while nobody is signed in. */
export const SIGN_IN = { path: "/sign-in", page: "sign-in" };

export const ROUTES = [
  SIGN_IN,
  { path: "/holds", page: "holds" },
  { path: "/holds/:id", page: "holds" },
  { path: "/machines", page: "machines" },
  { path: "/machines/:name", page: "machine" },
  { path: "/alerts", page: "alerts" },
  { path: "/alerts/proposals/:id", page: "proposal" },
  { path: "/settings", page: "settings" },
  { path: "/settings/:tab", page: "settings" },
  { path: "/mission", page: "mission" },
  { path: "/activity", page: "activity" },
  { path: "/activity/sessions", page: "activity" },
  { path: "/activity/verify", page: "activity/verify" },
  { path: "/activity/:index", page: "activity/entry" },
  { path: "/rules", page: "rules" },
  { path: "/rules/history", page: "rules/history" },
  { path: "/rules/history/:revision", page: "rules/revision" },
  { path: "/agents", page: "agents" },
  { path: "/agents/:app/:type/:name", page: "agent" },
  { path: "/agents/:app/:type/:name/invoke", page: "agent", props: { tab: "invoke" } },
  { path: "/agents/:app/:type/:name/files", page: "agent", props: { tab: "files" } },
  { path: "/agents/:app/:type/:name/card", page: "agent", props: { tab: "card" } },
  { path: "/agents/:app/:type/:name/logs", page: "agent", props: { tab: "logs" } },
  { path: "/agents/:app/:type/:name/entries", page: "agent", props: { tab: "entries" } },
  { path: "/cluster", page: "cluster" },
];
