app: desk
modules: [desk]
