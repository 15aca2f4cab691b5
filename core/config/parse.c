/* From a YAML document to a configuration: sections, lanes, settings. */
#include "config/parse.h"

#include "config/lanes.h"
#include "config/mapping.h"
#include "config/spelling.h"
#include "config/value.h"

#include <stdio.h>
#include <string.h>

struct target {
    struct lw_scope scope;
    void *owner;
};

static const char *kind_of(const yaml_node_t *node)
{
    if (node->type == YAML_SCALAR_NODE)
        return "a single value";
    return node->type == YAML_SEQUENCE_NODE ? "a list" : "a mapping";
}

/* A key with nothing after it is an error, because that is how a half-written file ends. */
static lw_status expect_mapping(const yaml_node_t *node, struct lw_scope scope,
                                const struct lw_origin *origin)
{
    if (lw_node_is_blank(node))
        return lw_refuse(origin, "%s is empty; indent its keys under it, or write {} after it",
                         lw_scope_name(scope).text);
    if (node->type != YAML_MAPPING_NODE)
        return lw_refuse(origin, "%s must hold \"key: value\" pairs, not %s",
                         lw_scope_name(scope).text, kind_of(node));
    return LW_OK;
}

/* Takes [0, 2, 4-7] as "0,2,4-7". */
static lw_status read_cpu_sequence(struct lw_yaml_reader *reader, const yaml_node_t *sequence,
                                   const struct lw_setting_row *row, const struct target *target,
                                   const struct lw_origin *origin)
{
    char text[LW_CONFIG_VALUE_SIZE + 1] = ""; /* a byte over, so that too long a list shows */
    const yaml_node_item_t *first = sequence->data.sequence.items.start;
    size_t used = 0;
    for (const yaml_node_item_t *item = first;
         item < sequence->data.sequence.items.top && used < LW_CONFIG_VALUE_SIZE; item++) {
        const yaml_node_t *node = yaml_document_get_node(&reader->document, *item);
        used += (size_t)snprintf(text + used, sizeof text - used, "%s%s", item == first ? "" : ",",
                                 node->type == YAML_SCALAR_NODE ? lw_node_text(node) : "...");
    }
    return lw_value_store(row, target->owner, target->scope.lane, text, origin);
}

static lw_status read_setting(struct lw_yaml_reader *reader, const yaml_node_t *key,
                              const yaml_node_t *value, void *arg)
{
    const struct target *target = arg;
    struct lw_origin origin = lw_origin_at(reader->origin, key);
    const struct lw_setting_row *row = lw_setting_find(target->scope, lw_node_text(key), &origin);
    if (!row)
        return LW_INVALID;
    if (lw_node_is_blank(value))
        return lw_refuse(&origin, "\"%s\" in %s has no value; it takes %s", row->about.name,
                         lw_scope_name(target->scope).text, row->about.values);
    if (value->type == YAML_SEQUENCE_NODE && row->type == LW_VALUE_CPU_LIST)
        return read_cpu_sequence(reader, value, row, target, &origin);
    if (value->type != YAML_SCALAR_NODE)
        return lw_refuse(&origin, "\"%s\" in %s must be %s, not %s", row->about.name,
                         lw_scope_name(target->scope).text, row->about.values, kind_of(value));
    return lw_value_store(row, target->owner, target->scope.lane, lw_node_text(value), &origin);
}

static lw_status read_lane(struct lw_yaml_reader *reader, const yaml_node_t *key,
                           const yaml_node_t *value, void *arg)
{
    lw_config *config = arg;
    struct lw_origin origin = lw_origin_at(reader->origin, key);
    struct lw_scope scope = {LW_LANES_SECTION, lw_node_text(key)};
    if (lw_same_name(scope.lane, "main")) {
        lw_warn(&origin, "ignoring lane \"%s\": the main lane is set in the \"main\" section",
                scope.lane);
        return LW_OK;
    }
    lw_status status = lw_lanes_add(config, scope.lane, &origin);
    if (status == LW_OK)
        status = expect_mapping(value, scope, &origin);
    if (status != LW_OK)
        return status;
    struct target target = {scope, &config->lanes[config->lane_count - 1]};
    return lw_mapping_each(reader, value, read_setting, &target);
}

static lw_status read_section(struct lw_yaml_reader *reader, const yaml_node_t *key,
                              const yaml_node_t *value, void *arg)
{
    lw_config *config = arg;
    struct lw_origin origin = lw_origin_at(reader->origin, key);
    struct target target = {{lw_section_find(lw_node_text(key), &origin), NULL}, config};
    if (!target.scope.section)
        return LW_INVALID;
    lw_status status = expect_mapping(value, target.scope, &origin);
    if (status != LW_OK)
        return status;
    if (strcmp(target.scope.section, LW_LANES_SECTION) != 0)
        return lw_mapping_each(reader, value, read_setting, &target);
    config->lane_count = 0;
    return lw_mapping_each(reader, value, read_lane, config);
}

static lw_status read_root(struct lw_yaml_reader *reader, lw_config *config)
{
    const yaml_node_t *root = yaml_document_get_root_node(&reader->document);
    struct lw_origin origin = lw_origin_at(reader->origin, root);
    if (root->type != YAML_MAPPING_NODE)
        return lw_refuse(&origin, "a configuration must hold sections such as \"lanes:\", not %s",
                         kind_of(root));
    return lw_mapping_each(reader, root, read_section, config);
}

lw_config *lw_config_parse_bytes(const char *text, size_t size, const char *file, lw_error *error)
{
    struct lw_yaml_reader reader = {.origin = {.file = file, .error = error}};
    if (lw_document_load(&reader.document, text, size, reader.origin) != LW_OK)
        return NULL;
    lw_config *config = lw_config_new();
    lw_status status = config ? read_root(&reader, config) : lw_config_no_memory(error);
    yaml_document_delete(&reader.document);
    if (status == LW_OK)
        return config;
    lw_config_free(config);
    return NULL;
}

lw_config *lw_config_parse(const char *yaml, lw_error *error)
{
    if (yaml)
        return lw_config_parse_bytes(yaml, strnlen(yaml, LW_MOST_YAML_BYTES + 1), "<yaml>", error);
    (void)lw_refuse(&(struct lw_origin){.error = error}, "lw_config_parse needs text");
    return NULL;
}
